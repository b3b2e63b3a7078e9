-- Gives whole keys their real names, all or none.
--
-- KEYS: in pairs, the name that a key was written under and its real one.
-- ARGV: five for each pair:
--   'add', 'replace', or 'remove' if none was written, and then the rest are empty;
--   the command that gives its length, and the least that this may be;
--   the offset of a byte that is not zero, or nothing;
--   'mortal' if it may have expired, or nothing.
-- It replies with 'named' and how many, or with 'exists' or 'torn' and the pair at fault, from 0.

local function is_whole(partial, command, least, mark, mortal)
    if redis.call('EXISTS', partial) == 0 then
        return mortal ~= ''
    end
    return redis.call(command, partial) >= tonumber(least)
        and (mark == '' or redis.call('GETRANGE', partial, mark, mark) ~= '\0')
end

local last = #KEYS / 2 - 1
for pair = 0, last do
    local partial, real, mode = KEYS[2 * pair + 1], KEYS[2 * pair + 2], ARGV[5 * pair + 1]
    if mode == 'add' and redis.call('EXISTS', real) == 1 then
        return { 'exists', pair }
    elseif mode ~= 'remove' and not is_whole(partial, unpack(ARGV, 5 * pair + 2, 5 * pair + 5)) then
        return { 'torn', pair }
    end
end

---@type integer
local named = 0
for pair = 0, last do
    local partial, real, mode = KEYS[2 * pair + 1], KEYS[2 * pair + 2], ARGV[5 * pair + 1]
    if mode == 'remove' then
        redis.call('UNLINK', real)
    elseif redis.call('EXISTS', partial) == 1 then
        redis.call('UNLINK', real)
        redis.call('RENAME', partial, real)
        named = named + 1
    end
end
return { 'named', named }
