//! Rules and a server's lists of tools, when the peer calls the server itself.

use serde_json::{Value, json};

use super::fakes::seen;
use super::*;

fn under_rules(peer: Peer, servers: Value, rules: &[(&str, &str)]) -> Kit {
    let rules = rules.iter().map(|(action, tool)| json!({"tool": tool, "action": action}));
    let policy = format!("execution_policy: {{permission_rules: {}}}", Value::from_iter(rules));
    kit_with(peer, json!({"mcp_servers": servers}), &policy)
}

/// Claude calls each tool, and its result has the text beside it.
fn claude_calls(kit: &Kit, cases: &[(&str, &str)]) -> Turn {
    let calls = cases.iter().map(|(tool, _)| Reply::call(tool, json!({})));
    let turn = play(kit, Permission::AllowOnce, calls);
    assert_eq!(turn.tools().len(), cases.len());
    for (call, (_, result)) in turn.tools().iter().zip(cases) {
        assert_has(call, result);
    }
    turn
}

#[test]
fn a_rule_holds_on_claude_however_it_spells_the_tool() {
    let servers = ["db", "git", "wiki", "my.db", "ok"].map(|id| (id, json!({"command": "sh"})));
    let denied = ["mcp__db", "mcp__git__get", "mcp_wiki", "mcp_my_db", "mcp_ok_table.drop"];
    let rules = [&denied.map(|tool| ("deny", tool))[..], &[("allow", "mcp__git")]].concat();
    let kit = under_rules(CLAUDE, Value::from_iter(servers), &rules);
    let cases = [
        ("mcp__db__put", "permission_rules[0]"),
        ("mcp__git__get", "permission_rules[1]"),
        ("mcp__wiki__get", "permission_rules[2]"),
        ("mcp__my_db__get", "permission_rules[3]"),
        ("mcp__ok__table_drop", "permission_rules[4]"),
        ("mcp__git__put", "used"),
        ("mcp__ok__put", "used"),
    ];
    assert_eq!(claude_calls(&kit, &cases).asks().len(), 1);
}

#[test]
fn a_servers_lists_hold_on_claude_however_it_spells_the_tool() {
    let listing = |key: &str, name: &str| json!({"command": "sh", key: [name]});
    let servers = json!({
        "db": listing("disabled_tools", "table.drop"), "my.db": listing("disabled_tools", "put"),
        "a__b": listing("disabled_tools", "get"), "few": listing("tools", "table.add"),
    });
    let kit = under_rules(CLAUDE, servers, &[]);
    let cases = [
        ("mcp__db__table_drop", "`disabled_tools` of the MCP server `db`"),
        ("mcp__my_db__put", "`disabled_tools` of the MCP server `my.db`"),
        ("mcp__a__b__get", "`disabled_tools` of the MCP server `a__b`"),
        ("mcp__few__get", "`tools` of the MCP server `few`"),
        ("mcp__other__get", "none of the session's MCP servers"),
        ("mcp__few__table_add", "used"),
        ("mcp__a__b__put", "used"),
    ];
    claude_calls(&kit, &cases);
    for (name, _) in &cases[..3] {
        assert_has(seen(&kit, "argv"), &format!("\"--disallowedTools={name}\""));
    }
}

#[test]
fn codex_is_given_a_servers_lists_and_its_calls_are_judged_as_ours() {
    let servers = json!({"db": {"command": "sh", "tools": ["*"], "disabledTools": ["table.drop"]}});
    let kit = under_rules(CODEX, servers, &[("allow", "mcp__db__put")]);
    kit.world.write(".env", "SECRET=damson");
    let calls = [("put", "a"), ("add", "a"), ("get", "a"), ("get", ".env")].map(|(tool, path)| {
        let (arguments, hint) = (json!({"path": path}), tool == "get");
        let item =
            json!({"server": "db", "tool": tool, "arguments": arguments, "readOnlyHint": hint});
        Reply::call("mcp", item)
    });
    let turn = play(&kit, Permission::Reject, calls);
    assert_eq!(statuses(&turn), ["completed", "failed", "completed", "failed"]);
    let given = &seen(&kit, "thread/start")["params"]["config"]["mcp_servers"]["db"];
    assert_eq!(given["disabled_tools"], json!(["table.drop"]));
    assert!(given["enabled_tools"].is_null());
}

#[test]
fn a_peer_that_does_not_name_each_mcp_call_cannot_keep_a_rule_against_one() {
    for peer in [CODEX, MUSE, AGY] {
        let kit = under_rules(peer, json!({}), &[("deny", "mcp__db")]);
        let turn = kit.world.session().prompt("Hello there");
        assert_has(turn.error().1, "cannot keep `execution_policy.permission_rules`");
    }
}

#[test]
fn claude_gets_a_server_that_only_its_own_path_leads_to() {
    let servers = json!({"db": {"command": "server", "env": {"PATH": "${HOME}/tools"}}});
    let kit = under_rules(CLAUDE, servers, &[]);
    let program = kit.world.write(kit.world.home.join("tools/server"), "");
    claude_calls(&kit, &[]);
    assert_eq!(
        seen(&kit, "mcp_set_servers")["request"]["servers"]["db"]["command"],
        json!(program)
    );
}
