//! What a script can reach, and the limits that stop it.

use super::Ours;
use crate::connection::Connection;

fn eval(client: &mut Connection, script: &str) -> String {
    client.send([vec!["EVAL".into(), script.into(), "0".into()]].iter());
    client.hear()
}

#[test]
fn a_script_reaches_nothing_outside() {
    let ours = Ours::new();
    let mut client = ours.connect();
    for name in
        "io package require debug dofile loadfile load print newproxy getfenv setfenv".split(' ')
    {
        assert!(
            eval(&mut client, &format!("return {name}")).contains("nonexistent global"),
            "{name}"
        );
    }
    assert_eq!(
        eval(&mut client, "return {string.dump == nil, ('').dump == nil}"),
        "1) (integer) 1 2) (integer) 1"
    );
    for name in "date difftime execute exit getenv remove rename setlocale time tmpname".split(' ')
    {
        assert_eq!(eval(&mut client, &format!("return type(os.{name})")), r#""nil""#);
    }
    assert!(eval(&mut client, "\x1bLuaQ").contains("binary chunk"));
    assert!(eval(&mut client, r"return select(2, loadstring('\27LuaQ'))").contains("binary chunk"));
    assert!(eval(&mut client, "return loadstring('return io')()").contains("nonexistent global"));
    for change in [
        "redis.call = 1",
        "rawset(_G, 'x', 1)",
        "getmetatable('').__index = 1",
        "setmetatable(_G, {})",
        "table.insert(redis, 1)",
    ] {
        assert!(eval(&mut client, change).starts_with("(error)"), "{change}");
    }
}

#[test]
fn a_script_that_passes_a_limit_is_stopped_and_undone() {
    let ours = Ours::new();
    let (mut client, mut listener) = (ours.connect(), ours.connect());
    listener.say("SUBSCRIBE news");
    let mut is_stopped = |time: u32, scripts: &[&str], limit: &str| {
        client.say(&format!("CONFIG SET busy-reply-threshold {time}"));
        for script in scripts {
            let script =
                format!("redis.call('set', 'k', 1) redis.call('publish', 'news', 1) {script}");
            let reply = eval(&mut client, &script);
            assert!(reply.contains(limit) && reply.ends_with("undone"), "{script}: {reply}");
            assert_eq!(eval(&mut client, "return redis.call('exists', 'k')"), "(integer) 0");
        }
    };
    let endless = [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function f() while true do end end xpcall(f, f)",
        "local function f() while true do end end xpcall(error, f)",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "coroutine.wrap(function() while true do end end)()",
        "local s, t = ('a'):rep(1e6), {} for i = 1, 1e5 do t[i] = s end table.sort(t)",
        "struct.size((' '):rep(2^26))",
        "while true do redis.pcall('incr', 'n') end",
        "return ('a'):rep(1e4):find('.-.-.-.-.-b')",
        "return ('a'):rep(1e4):gsub('a*a*a*a*a*b', '')",
    ];
    is_stopped(50, &endless, "ran for over 50 ms");
    let greedy = [
        "pcall(string.rep, 'a', 2^40)",
        "local s = ('a'):rep(2^26) pcall(function() coroutine.wrap(function() return s .. s .. s .. s end)() end)",
        "local s, p = ('a'):rep(9e5), ('.'):rep(9e5) local function f() s:gsub(p, f) end f()",
        "return cjson.decode('[' .. ('{\"\":0},'):rep(3e6) .. '0]')",
        "local s = ('a'):rep(2^25) local function f(c) return c == 'a' and s or ('ab'):gsub('.', f) end f()",
        "local s = ('a'):rep(2^26) pcall(struct.pack, 'sssss', s, s, s, s, s)",
        "local s = ('a'):rep(2^25) while true do s = s .. s end",
        "local t = {('a'):rep(2^24)} for i = 1, 60 do t = {t, t} end return t",
        "local s = ('a'):rep(2^20) return s:gsub('.+', ('%0'):rep(300))",
    ];
    is_stopped(60_000, &greedy, "needed over");
    assert_eq!(listener.say("PING"), r#"1) "pong" 2) """#);

    for (script, complaint) in [
        ("local t = {} t[1] = t return t", "nested over 128"),
        ("local t = {} t[1] = t return cjson.encode(t)", "nested over 128"),
        ("table.insert({}, -2e9, 1)", "out of bounds"),
        ("return cmsgpack.unpack(('\\145'):rep(1e5))", "nested over 128"),
        ("struct.unpack(('c'):rep(1e5), ('a'):rep(1e5))", "too many results"),
        ("return cjson.decode(('['):rep(1e5))", "recursion limit"),
        ("local function f() return 1 + f() end return f()", "stack overflow"),
        ("local function f() return ('a'):gsub('a', f) end return f()", "stack overflow"),
        ("return ('a'):rep(1e6):find(('a?'):rep(1e6))", "pattern too complex"),
    ] {
        let reply = eval(&mut client, script);
        assert!(reply.contains(complaint), "{script}: {reply:.200}");
    }
}

#[test]
fn no_range_makes_unpack_leave_its_stack() {
    let ours = Ours::new();
    let mut client = ours.connect();
    let ends = "-2^63 -2^32 -2^31-1 -2^31 -1 0 1 2^31-1 2^31 2^32-1 2^32 2^63 1/0 -1/0 0/0";
    for first in ends.split(' ') {
        for last in ends.split(' ') {
            let script = format!("return select('#', unpack({{1, 2, 3}}, {first}, {last}))");
            let reply = eval(&mut client, &script);
            let is_short = (0..=3).any(|count| reply == format!("(integer) {count}"));
            assert!(is_short || reply.contains("unpack"), "{script}: {reply}");
        }
    }
}

#[test]
fn work_that_runs_no_instructions_is_stopped_too() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("CONFIG SET busy-reply-threshold 200");
    // A few items, and a length of 2^29.
    let keys = String::from_iter((0..=29).map(|power| format!("[{}] = 1, ", 1 << power)));
    let sparse = format!("local t = {{{keys}}} assert(#t == 2^29)");
    // It is empty, and takes 2^17 steps to find so.
    let hollow = "local e = {} for i = 1, 2^17 do e[i] = 1 end for i = 1, 2^17 do e[i] = nil end";
    // Lua hashes only every other byte of these strings, so each is compared with all before it.
    let colliding = "local s = {} for i = 1, 500 do s[i] = ('%03d'):format(i):gsub('.', '%0-') end \
        local rows = {} for i = 1, 500 do local start = '\"' .. ('-'):rep(40) .. s[i] \
        rows[i] = start .. table.concat(s, '\",' .. start) .. '\",' end";
    let endless = [
        format!("{sparse} while true do table.insert(t, 1, 0) end"),
        format!("{sparse} while true do table.remove(t, 1) t[2^29] = 1 end"),
        format!("{sparse} table.sort(t, rawequal)"),
        format!("{sparse} table.foreachi(t, redis.log)"),
        format!("{hollow} local t = {{set = e}} for i = 1, 60 do t = {{t, t}} end return t"),
        format!("{hollow} for i = 1, 15 do e = {{e, e, e, e}} end cmsgpack.pack(e)"),
        format!("{colliding} cjson.decode('[' .. table.concat(rows) .. '0]')"),
        "local t = {} for i = 1, 60 do t = {t, t} end return t".into(),
        "local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(60)"
            .into(),
        "loadstring('return ' .. ('a or '):rep(1e6) .. 'a')".into(),
    ];
    for script in endless {
        let reply = eval(&mut client, &script);
        assert!(reply.contains("ran for over 200 ms"), "{script}: {reply}");
    }
    let slow_to_compile = format!("return {}a", "a or ".repeat(1_000_000));
    assert!(eval(&mut client, &slow_to_compile).ends_with("the compiler ran for over 200 ms"));
    assert_eq!(eval(&mut client, "return 1"), "(integer) 1");
}

#[test]
fn the_parser_takes_deep_and_long_text_while_garbage_is_collected() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("CONFIG SET busy-reply-threshold 60000");
    for nested in ["(", "{", "-", "function() return ", "a .. "] {
        let reply = eval(&mut client, &format!("return {}", format!("{nested} ").repeat(10_000)));
        assert!(reply.contains("Error compiling script"), "{nested}: {reply}");
    }
    let bracket = "=".repeat(1 << 20);
    assert_eq!(eval(&mut client, &format!("return [{bracket}[a]{bracket}]")), r#""a""#);
    let script = "for i = 1, 300 do \
        local _, why = pcall(loadstring(('local a = function() return %d end '):format(i):rep(50) .. 'error(\"x\")')) \
        assert(why == 'loadstring:1: x') end return 1";
    assert_eq!(eval(&mut client, script), "(integer) 1");
}
