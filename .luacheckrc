-- The scripts that run on a Redis server.
std = 'lua51'
read_globals = { 'ARGV', 'KEYS', 'redis', 'struct' }
