//! Calls at the gate, and what comes back.

use serde_json::{Value, json};

use super::fake::{Act, Fake, reader, says, tool};
use super::{call, chat, with, world_with};
use crate::support::{Permission, Reply, assert_has, assert_lacks, eventually};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn answering(answer: impl Fn(&Value) -> Act + Send + Sync + 'static) -> Fake {
    Fake::with(move |method, params| (method == "tools/call").then(|| answer(&params["arguments"])))
}

#[test]
fn a_tool_asks_with_its_arguments_shown_unless_it_only_reads() {
    let fake = Fake::usual();
    let world = world_with(json!({"db": fake.entry()}), "");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let (turn, result) = call(&world, &mut acp, "mcp_db_get", json!({"text": "語"}));
    assert_eq!((turn.asks().len(), result.as_str()), (0, r#""get" got {"text":"語"}"#));
    assert_eq!(
        (&turn.tools()[0]["title"], &turn.tools()[0]["kind"]),
        (&json!("db: get"), &json!("read"))
    );

    let (turn, result) = call(&world, &mut acp, "mcp_db_put", json!({"text": "drop it"}));
    assert_has(&turn.asks()[0]["toolCall"]["content"], "drop it");
    assert_has(&turn.asks()[0]["options"], "the MCP tool db/put");
    assert_has(result, "rejected");
    assert_eq!(fake.called(), ["get"]);

    acp.permission = Permission::AllowAlways;
    assert_eq!(call(&world, &mut acp, "mcp_db_put", json!({})).0.asks().len(), 1);
    assert_eq!(call(&world, &mut world.session(), "mcp_db_put", json!({})).0.asks().len(), 0);
    assert_eq!(fake.called(), ["get", "put", "put"]);
}

#[test]
fn each_profile_treats_a_tool_as_its_table_says() {
    for (profile, asks, runs) in
        [("careful", 1, true), ("sandboxed", 1, true), ("plan", 0, false), ("yolo", 0, true)]
    {
        let fake = Fake::usual();
        let policy = format!("execution_policy: {{approval_profile: {profile}}}");
        let world = world_with(json!({"db": fake.entry()}), &policy);
        let mut acp = world.session();
        assert_eq!(call(&world, &mut acp, "mcp_db_get", json!({})).0.asks().len(), 0);
        assert_eq!(call(&world, &mut acp, "mcp_db_put", json!({})).0.asks().len(), asks);
        assert_eq!(fake.called().len(), 1 + usize::from(runs), "{profile}");
    }
}

#[test]
fn rules_reach_a_tool_by_either_spelling_of_its_name() {
    let fake = Fake::listing([tool("table.drop"), tool("table.add"), reader("peek")]);
    let rules = "execution_policy:\n  permission_rules:\n\
        \x20 - {tool: 'mcp_db_table.drop', action: deny}\n\
        \x20 - {tool: 'mcp_db_table_*', action: allow}\n\
        \x20 - {tool: mcp_db_peek, argument: text, pattern: 'private*', action: deny}";
    let world = world_with(json!({"db": fake.entry()}), rules);
    let mut acp = world.session();
    assert_has(call(&world, &mut acp, "mcp_db_table_drop", json!({})).1, "permission_rules[0]");
    assert_eq!(call(&world, &mut acp, "mcp_db_table_add", json!({})).0.asks().len(), 0);
    let private = call(&world, &mut acp, "mcp_db_peek", json!({"text": "private notes"}));
    assert_has(private.1, "permission_rules[2]");
    assert_eq!(fake.called(), ["table.add"]);
}

#[test]
fn only_a_rule_that_spells_out_a_servers_name_covers_all_its_tools() {
    let fake = Fake::usual();
    let rules = ["*_search", "mcp_*_admin", "mcp_my_db", "mcp_old.db", "mcp__a__b"];
    let rules = json!(rules.map(|tool| json!({"tool": tool, "action": "deny"})));
    let servers =
        ["web_search", "db_admin", "my.db", "old.db", "a__b"].map(|id| (id, fake.entry()));
    let policy = format!("execution_policy: {{permission_rules: {rules}}}");
    let world = world_with(servers.into_iter().collect(), &policy);
    let mut acp = world.session();
    for (server, result) in [
        ("web_search", "got"),
        ("db_admin", "got"),
        ("my_db", "permission_rules[2]"),
        ("old_db", "permission_rules[3]"),
        ("a__b", "permission_rules[4]"),
    ] {
        assert_has(call(&world, &mut acp, &format!("mcp_{server}_get"), json!({})).1, result);
    }
}

#[test]
fn a_rule_in_claude_codes_spelling_covers_a_server_or_one_of_its_tools() {
    let fake = Fake::usual();
    let rules = "execution_policy:\n  permission_rules:\n\
        \x20 - {tool: mcp__git, action: allow}\n\
        \x20 - {tool: mcp__git__get, action: deny}\n\
        \x20 - {tool: mcp__db, action: deny}\n\
        \x20 - {tool: mcp_wiki, action: deny}";
    let servers = ["git", "git_hub", "db", "wiki"].map(|id| (id, fake.entry()));
    let world = world_with(servers.into_iter().collect(), rules);
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let mut call = |tool| call(&world, &mut acp, tool, json!({}));
    assert_eq!(call("mcp_git_put").0.asks().len(), 0);
    assert_eq!(call("mcp_git_hub_put").0.asks().len(), 1);
    for (tool, rule) in [("mcp_git_get", 1), ("mcp_db_get", 2), ("mcp_wiki_get", 3)] {
        assert_has(call(tool).1, &format!("permission_rules[{rule}]"));
    }
    assert_eq!(fake.called(), ["put"]);
}

#[test]
fn a_reading_tool_that_is_pointed_at_a_secret_or_outside_asks() {
    let fake = Fake::usual();
    let world = world_with(json!({"fs": fake.entry()}), "");
    let outside = world.write("../outside.txt", "x");
    world.write(".env", "KEY=1");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let encoded = format!("file://{}/%2Eenv", world.workspace.display());
    for text in [json!(".env"), json!(outside), json!({"files": [".env"]}), json!(encoded)] {
        let asks = call(&world, &mut acp, "mcp_fs_get", json!({"text": text})).0.asks().len();
        assert_eq!(asks, 1, "{text}");
    }
    let prose = "word ".repeat(150);
    for text in ["src/main.rs", "/api/users", "https://example.com/a", "", &prose] {
        let asks = call(&world, &mut acp, "mcp_fs_get", json!({"text": text})).0.asks().len();
        assert_eq!(asks, 0, "{text}");
    }
}

#[test]
fn awkward_names_become_distinct_safe_ones_and_the_server_gets_the_originals() {
    let originals = ["a.b", "a_b", &"x".repeat(70), &"x".repeat(71), "検索"];
    let fake = Fake::listing(originals.map(reader));
    let world = world_with(json!({"my server": fake.entry()}), "");
    let mut acp = world.session();
    let names = chat(&world, &mut acp).1;
    for name in &names {
        let safe = name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
        assert!(safe && name.len() <= 64, "{name}");
        call(&world, &mut acp, name, json!({}));
    }
    assert_eq!(fake.called(), originals);
}

#[test]
fn every_kind_of_result_reaches_the_model() {
    let fake = answering(|arguments| match &arguments["result"] {
        Value::Null => Act::Refuse(-32602, "no such row"),
        result => Act::Answer(result.clone()),
    });
    let world = world_with(json!({"s": fake.entry()}), "");
    let mut acp = world.session();
    let text = json!({"type": "text", "text": "it broke"});
    let link = json!({"type": "resource_link", "uri": "db://1", "name": "row"});
    let embedded = json!({"type": "resource", "resource": {"uri": "db://2", "text": "inside"}});
    let false_image = json!({"type": "image", "mimeType": "image/png", "data": "aGVsbG8="});
    let blob = json!({"uri": "db://3", "mimeType": "text/csv; charset=utf-8", "blob": "aGVsbG8="});
    for (result, status, expected) in [
        (json!({"content": [{"type": "resource", "resource": blob}]}), "completed", "hello"),
        (json!({"content": [text], "isError": true}), "failed", "it broke"),
        (Value::Null, "failed", "error -32602: no such row"),
        (json!({"content": [], "structuredContent": {"n": 1}}), "completed", r#"{"n":1}"#),
        (json!({"content": [link, embedded]}), "completed", "db://1 (row)]\n[db://2]\ninside"),
        (json!({"content": [false_image]}), "completed", "5 bytes of image/png were left out"),
        (json!({"content": []}), "completed", "[No output]"),
    ] {
        let (turn, read) = call(&world, &mut acp, "mcp_s_get", json!({"result": result}));
        assert_has(read, expected);
        assert_eq!(turn.tools()[0]["status"], status, "{result}");
    }
    let image = json!({"content": [{"type": "image", "mimeType": "image/jpeg", "data": PNG}]});
    call(&world, &mut acp, "mcp_s_get", json!({"result": image}));
    assert_has(world.model.last_request().raw, &format!("data:image/png;base64,{PNG}"));
}

#[test]
fn a_long_result_is_cut_and_saved_and_one_past_the_limit_is_an_error() {
    let fake = answering(|arguments| {
        let half = "語".repeat(arguments["n"].as_u64().unwrap() as usize);
        says(format!("start{half}middle{half}end"))
    });
    let world = world_with(json!({"s": fake.entry()}), "");
    let mut acp = world.session();
    let result = call(&world, &mut acp, "mcp_s_get", json!({"n": 100_000})).1;
    assert!(result.starts_with("start") && result.ends_with("end") && result.len() <= 30_000);
    assert_lacks(&result, "middle");
    let saved = result.split_once("The whole output is in ").unwrap().1.split(']').next().unwrap();
    assert_has(world.read(saved), "middle");

    assert_has(call(&world, &mut acp, "mcp_s_get", json!({"n": 6_000_000})).1, "limit of 32 MiB");
    assert_eq!(call(&world, &mut acp, "mcp_s_get", json!({"n": 0})).1, "startmiddleend");
}

#[test]
fn a_cancel_ends_the_turn_and_reaches_the_server() {
    let fake =
        answering(|arguments| if arguments["wait"] == true { Act::Ignore } else { says("now") });
    let world = world_with(json!({"s": fake.entry()}), "");
    let mut acp = world.session();
    world.model.script([Reply::call("mcp_s_get", json!({"wait": true}))]);
    let prompt = acp.start_prompt("Go");
    let request = fake.wait_for("tools/call");
    acp.cancel();
    assert_eq!(acp.finish(prompt).stop(), "cancelled");
    assert_eq!(fake.wait_for("notifications/cancelled")["params"]["requestId"], request["id"]);
    assert_eq!(call(&world, &mut acp, "mcp_s_get", json!({})).1, "now");
}

#[test]
fn a_silent_call_times_out_and_is_cancelled_and_progress_keeps_one_alive() {
    let fake = answering(|_| Act::Ignore);
    let world = world_with(json!({"s": with(fake.entry(), "timeout", json!(3))}), "");
    let mut acp = world.session();
    assert_has(call(&world, &mut acp, "mcp_s_get", json!({})).1, "`timeout` of 3 s");
    fake.wait_for("notifications/cancelled");

    world.model.script([Reply::call("mcp_s_get", json!({})), Reply::text("Ok.")]);
    let prompt = acp.start_prompt("Go");
    eventually("the second call", || fake.called().len() == 2);
    let (request, began) = (fake.seen("tools/call").remove(1), std::time::Instant::now());
    let progress =
        json!({"progressToken": request["params"]["_meta"]["progressToken"], "progress": 1});
    eventually("more than the timeout has passed", || {
        fake.send(json!({"method": "notifications/progress", "params": progress}));
        began.elapsed().as_secs() > 3
    });
    fake.send(
        json!({"id": request["id"], "result": {"content": [{"type": "text", "text": "late"}]}}),
    );
    acp.finish(prompt).stop();
    assert_eq!(world.model.last_result(), "late");
}

#[test]
fn resources_are_listed_and_read_at_the_gate() {
    let fake = Fake::with(|method, params| match method {
        "resources/list" => {
            Some(Act::Answer(json!({"resources": [{"uri": "doc://a", "name": "A"}]})))
        }
        "resources/read" => {
            Some(Act::Answer(json!({"contents": [{"uri": params["uri"], "text": "its text"}]})))
        }
        _ => None,
    });
    let world = world_with(json!({"docs": fake.entry(), "bare": Fake::usual().entry()}), "");
    world.write(".env", "KEY=1");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let mut read = |arguments| call(&world, &mut acp, "mcp_resource", arguments).1;
    assert_eq!(read(json!({"server": "docs"})), "doc://a (A)");
    assert_eq!(read(json!({"server": "docs", "uri": "doc://a"})), "[doc://a]\nits text");
    assert_has(read(json!({"server": "bare"})), "`server` is one of: docs.");
    let secret = format!("file://{}/.env", world.workspace.display());
    assert_has(read(json!({"server": "docs", "uri": secret})), "rejected");
    assert_eq!(fake.seen("resources/read").len(), 1);
}

#[test]
fn undo_takes_back_what_a_tool_changed_in_the_workspace() {
    let fake = answering(|arguments| {
        let root = std::path::Path::new(arguments["text"].as_str().unwrap());
        std::fs::write(root.join("note.txt"), "new").unwrap();
        says("written")
    });
    let world = world_with(json!({"s": fake.entry()}), "");
    world.write("note.txt", "old");
    let mut acp = world.session();
    call(&world, &mut acp, "mcp_s_put", json!({"text": world.workspace}));
    assert_eq!(world.read("note.txt"), "new");
    acp.prompt("/undo").stop();
    assert_eq!(world.read("note.txt"), "old");
}
