-- What a board's client can ask for. The writes do what those in board.rs do.
--
-- KEYS: the settings, the index, and the parts of each ranking.
-- ARGV: the job, the settings' text and the time; for each ranking its label, its expiry, and its
--       first and last bucket; and then the job's own.
-- It replies {'done', result}, {'again', nil}, or {'settings', the other ones that the board has}.

---@type Table
local Table = ...
local call, digits = redis.call, Table.digits

local PARTS = { 'state', 'order', 'turns', 'levels', 'peaks', 'metadata', 'buckets', 'oldest' }
local settings_key, index, job, text, now = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
local wins, keep, ties, cap = string.match(text, 'wins=(%S+) keep=(%S+) ties=(%S+) cap=(%S+)')
local settings = { sign = wins == 'highest' and -1 or 1, keep = keep, ties = ties, cap = tonumber(cap) }

---@type Table[], string[]
local tables, own = {}, {}
for number = 0, (#KEYS - 2) / #PARTS - 1 do
    local label, expiry, first, last = unpack(ARGV, 4 + 4 * number, 7 + 4 * number)
    local it = { keys = {}, settings = settings, label = label, expiry = expiry }
    it.first, it.last = tonumber(first), tonumber(last)
    for at, part in ipairs(PARTS) do
        it.keys[part] = KEYS[2 + #PARTS * number + at]
    end
    tables[number + 1] = setmetatable(it, Table)
end
for at = 4 + 4 * #tables, #ARGV do
    own[#own + 1] = ARGV[at]
end

---Whether the client knows of every ranking that expires at `from` or later.
---@param from string
---@return boolean
local function knows_all(from)
    local known = {}
    for _, it in ipairs(tables) do
        known[it.label] = true
    end
    for _, label in ipairs(call('ZRANGEBYSCORE', index, from, 'inf')) do
        if not known[label] then
            return false
        end
    end
    return true
end

---Checks a submission to one ranking, and returns the function that makes it. That in turn returns
---the old and new rank, the old and new cost, and whether it is a new best.
---@param it Table
---@param member string
---@param cost number
---@param metadata string?
---@return fun(): (integer|string|boolean)[]
local function prepare(it, member, cost, metadata)
    local old, state = it:find(member), it:state()
    local old_rank = old and it:rank(old.cost, it:position(member, old)) or false
    if old and keep == 'sum' then
        Table.check_sum(old.cost, cost)
    end
    local new = { cost = it:combine(old and old.cost, cost), turn = state.turn + 1 }
    local bucket = { number = it.last, cost = cost, turn = new.turn, metadata = metadata }
    local buckets = it.last and it:buckets_with(member, bucket)

    ---@return integer|false rank, boolean is_new_best
    local function move()
        it:shift(state, member, old, new)
        local is_new_best = not old or new.cost < old.cost
        if old and not buckets then
            is_new_best = it:note_peak(member, old.cost, new.cost)
        end
        local is_over = settings.cap and it:count() > settings.cap
        for _, last in ipairs(is_over and it:run(settings.cap, -1) or {}) do
            it:forget(state, last.member)
        end
        local position = it:position(member, new)
        return position and it:rank(new.cost, position), position and is_new_best
    end

    return function()
        local rank, is_new_best = old_rank, false
        if new.cost or buckets then
            if state.turn == 0 then
                call('ZADD', index, it.expiry, it.label)
                call('ZREMRANGEBYSCORE', index, '-inf', '(' .. now)
            end
            state.turn = new.turn
            if buckets then
                it:save_buckets(member, buckets)
            end
            if new.cost then
                it:describe(member, metadata)
            end
            if new.cost and not (old and old.cost == new.cost) then
                rank, is_new_best = move()
            end
            it:save(state)
            for _, part in ipairs(it.expiry == 'inf' and {} or PARTS) do
                call('PEXPIREAT', it.keys[part], it.expiry, 'NX')
            end
        end
        return { old_rank, rank, old and digits(old.cost) or false, digits(new.cost or old.cost), is_new_best }
    end
end

---Each returns its result, or nil to be called again.
---@type table<string, fun(): any>
local jobs = {}

---Takes the member, the cost, and perhaps metadata. A script cannot be undone, so whatever can
---refuse comes before the first write.
function jobs.submit()
    local outcomes = {}
    for number, it in ipairs(tables) do
        outcomes[number] = prepare(it, own[1], tonumber(own[2]), own[3])
    end
    call('SET', settings_key, text, 'NX')
    for number, enter in ipairs(outcomes) do
        outcomes[number] = enter()
    end
    return outcomes
end

---Takes the member.
function jobs.remove()
    if not knows_all(now) then
        return nil
    end
    local rankings = 0
    for _, it in ipairs(tables) do
        local state = it:state()
        if it:forget(state, own[1]) then
            rankings, state.turn = rankings + 1, state.turn + 1
            it:save(state)
        end
    end
    return rankings
end

function jobs.delete()
    if not knows_all('-inf') then
        return nil
    end
    for _, key in ipairs(KEYS) do
        call('UNLINK', key)
    end
    return 0
end

---Takes an offset and a count, and then a reach and members. It returns the size and total of the
---one ranking, and the lines of that page and those near the members. Sense is made of them in Rust.
function jobs.read()
    local it, lines = tables[1], {}
    local size, offset, count, reach = it:count(), tonumber(own[1]), tonumber(own[2]), tonumber(own[3])
    local function fetch(from, to)
        from, to = math.max(from, 0), math.min(to, size - 1)
        for at, line in ipairs(from <= to and it:run(from, to) or {}) do
            local position, metadata = from + at - 1, call('HGET', it.keys.metadata, line.member)
            lines[#lines + 1] = { position, line.member, digits(line.cost), it:rank(line.cost, position), metadata }
        end
    end
    fetch(offset, offset + count - 1)
    for at = 4, #own do
        local spot = it:find(own[at])
        if spot then
            local position, cheaper = it:position(own[at], spot), it:cheaper('order', spot.cost)
            fetch(position - reach, position + reach)
            fetch(cheaper - 1, cheaper - 1)
        end
    end
    return { size, digits(it:state().rounded), lines }
end

local stored = call('GET', settings_key)
if stored and stored ~= text then
    return { 'settings', stored }
end
for _, it in ipairs(job == 'delete' and {} or tables) do
    if not it:roll() then
        return { 'again', false }
    end
end
local result = jobs[job]()
return { result and 'done' or 'again', result or false }
