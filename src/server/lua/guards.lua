-- Lua's own functions, as scripts get them: none of these can outlast or swallow a limit.
-- Returns the globals; those of `table` and `coroutine` are replaced in place.

---@type fun(thrown: any): any Gives a thrown value as a script sees it, or throws if a limit is passed.
local caught = ...
local pcall, xpcall, collectgarbage, resume = pcall, xpcall, collectgarbage, coroutine.resume
local insert, sort = table.insert, table.sort
local guarded = {}

---@param succeeded boolean
---@return boolean, any ...
local function settle(succeeded, ...)
    if succeeded then
        return true, ...
    end
    return false, caught((...))
end

---@return boolean, any ...
function guarded.pcall(...)
    return settle(pcall(...))
end

-- Past a limit the handler must not run, as Lua would not count its instructions.
---@param body function
---@param handler function
---@return boolean, any ...
function guarded.xpcall(body, handler)
    return settle(xpcall(body, function(thrown)
        local is_within, seen = pcall(caught, thrown)
        if is_within then
            return handler(seen)
        end
        return thrown
    end))
end

-- The collector's settings would outlive the script.
---@param option string?
---@return any
function guarded.collectgarbage(option)
    return collectgarbage(option == "count" and option or "collect")
end

-- luacheck: globals coroutine.resume table.insert table.sort

---@return boolean, any ...
function coroutine.resume(...)
    return settle(resume(...))
end

-- Lua shifts every index from the position on, whether or not there is an item.
---@param list table
function table.insert(list, ...)
    if select("#", ...) == 2 and not ((tonumber((...)) or 0) >= 0 and (tonumber((...)) or 0) < 2 ^ 31) then
        error("bad argument #2 to 'insert' (position out of bounds)", 2)
    end
    insert(list, ...)
end

---@return boolean
local function is_less(a, b)
    return a < b
end

---@param list table
---@param order function?
function table.sort(list, order)
    sort(list, order or is_less)
end

return guarded
