-- Gives whole keys their real names, all or none.
--
-- KEYS: in pairs, the name that a key was written under and its real one.
-- ARGV: for each pair 'add', 'replace', or 'remove' if none was written.
-- It replies with how many it named, or with minus the number of a pair that is in the way.

for pair, mode in ipairs(ARGV) do
    if mode == 'add' and redis.call('EXISTS', KEYS[2 * pair]) == 1 then
        return -pair
    end
end

---@type integer
local named = 0
for pair, mode in ipairs(ARGV) do
    local partial, real = KEYS[2 * pair - 1], KEYS[2 * pair]
    redis.call('UNLINK', real)
    -- It may have expired.
    if mode ~= 'remove' and redis.call('EXISTS', partial) == 1 then
        redis.call('RENAME', partial, real)
        named = named + 1
    end
end
return named
