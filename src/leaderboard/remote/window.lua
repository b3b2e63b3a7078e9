-- Rolling windows, as in window.rs.

---@alias Bucket {number: integer, cost: number, turn: integer, has_moved: boolean, metadata: string?}

---@class Table
local Table = ...
local call = redis.call

---How many members one call works out again, so that other clients get their turn.
local STEP = 1000

---@param bucket Bucket
---@param later Bucket
function Table:absorb(bucket, later)
    local cost = self:combine(bucket.cost, later.cost)
    if not cost then
        return
    end
    if cost ~= bucket.cost or later.has_moved then
        bucket.cost, bucket.turn, bucket.has_moved = cost, later.turn, true
    end
    bucket.metadata = later.metadata
end

---@param member string
---@return Bucket[]
function Table:buckets(member)
    local text, buckets, at = call('HGET', self.keys.buckets, member) or '', {}, 1
    while at <= #text do
        local number, cost, turn, moved, len, start =
            string.match(text, '^(%-?%d+) (%S+) (%d+) ([01]) (%S+) ()', at)
        cost, len = self:expect(tonumber(cost), 'buckets'), tonumber(len)
        at = start + (len or 0) + 1
        self:expect(at > start and string.sub(text, at - 1, at - 1) == '\n', 'buckets')
        buckets[#buckets + 1] = {
            number = tonumber(number),
            cost = cost,
            turn = tonumber(turn),
            has_moved = moved == '1',
            metadata = len and string.sub(text, start, at - 2),
        }
    end
    return buckets
end

---@param member string
---@param buckets Bucket[] At least one.
function Table:save_buckets(member, buckets)
    local lines, oldest = {}, math.huge
    for at, it in ipairs(buckets) do
        local cost, moved = Table.digits(it.cost), it.has_moved and 1 or 0
        local metadata = it.metadata and #it.metadata .. ' ' .. it.metadata or '- '
        lines[at] = string.format('%.0f %s %.0f %d ', it.number, cost, it.turn, moved) .. metadata
        oldest = math.min(oldest, it.number)
    end
    call('HSET', self.keys.buckets, member, table.concat(lines, '\n') .. '\n')
    call('ZADD', self.keys.oldest, oldest, member)
end

---A member's buckets with one more submission. It writes nothing.
---@param member string
---@param submission Bucket
---@return Bucket[]
function Table:buckets_with(member, submission)
    local buckets, sum = self:buckets(member), 0
    for at = self.settings.keep == 'sum' and #buckets or 0, 1, -1 do
        sum = sum + buckets[at].cost
        Table.check_sum(sum, submission.cost)
    end
    if #buckets > 0 and buckets[#buckets].number == submission.number then
        self:absorb(buckets[#buckets], submission)
    else
        buckets[#buckets + 1] = submission
    end
    return buckets
end

---Gives a member the place that their buckets in the window come to.
---@param state State
---@param member string
function Table:replace(state, member)
    local kept, all = {}, nil
    for _, it in ipairs(self:buckets(member)) do
        if it.number >= self.first then
            kept[#kept + 1] = it
            if all then
                self:absorb(all, it)
            else
                all = { cost = it.cost, turn = it.turn, metadata = it.metadata }
            end
        end
    end
    if not all then
        self:forget(state, member)
        return
    end
    self:shift(state, member, self:find(member), all)
    self:describe(member, all.metadata)
    self:save_buckets(member, kept)
end

---Drops buckets that have left the window, and tells whether that is certain to be all of them.
---@return boolean
function Table:roll()
    if not self.first then
        return true
    end
    local before = string.format('(%.0f', self.first)
    local due = call('ZRANGEBYSCORE', self.keys.oldest, '-inf', before, 'LIMIT', 0, STEP)
    if #due > 0 then
        local state = self:state()
        for _, member in ipairs(due) do
            self:replace(state, member)
        end
        state.turn = state.turn + 1
        self:save(state)
    end
    return #due < STEP
end
