//! Claude Code from npm, on the scripted model.

use serde_json::{Value, json};

use super::*;
use crate::connectors::conformance::MAKE;
use crate::support::{Wire, assert_lacks};

fn answer(block: Value, delta: Value, stop: &str) -> [Value; 6] {
    let message = json!({"id": fresh_id(), "role": "assistant", "model": "m", "content": [],
        "usage": {"input_tokens": 100, "output_tokens": 1}});
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ]
}

pub fn saying(text: &str) -> [Value; 6] {
    answer(
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": text}),
        "end_turn",
    )
}

pub fn call(name: &str, input: Value) -> Reply {
    let block = json!({"type": "tool_use", "id": fresh_id(), "name": name, "input": {}});
    let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
    stream(answer(block, delta, "tool_use"))
}

fn bash(command: &str) -> Reply {
    call("Bash", json!({"command": command}))
}

fn claude(config: Value, yaml: &str) -> Kit {
    let mut world = real_world(World::on(Wire::Anthropic), CLAUDE, config, yaml);
    world.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    Kit {
        say: |text| stream(saying(text)),
        make: |_| bash(MAKE),
        stall: |text| stream(saying(text).into_iter().take(3)).stall(),
        ..Kit::new(world, Reach::Brokered)
    }
}

fn plain() -> Kit {
    claude(json!({}), "")
}

conformance!(
    #[ignore = "needs Claude Code"]
    suite,
    plain()
);

#[test]
#[ignore = "needs Claude Code"]
fn it_is_steered_cancelled_and_told_what_it_lost() {
    is_steered(plain());
    is_told_what_it_lost(plain(), ".claude/projects");
    #[cfg(target_os = "linux")]
    leaves_no_command_after_a_cancel(plain(), bash);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_model_of_its_own_can_be_picked() {
    assert_has(picks_a_model_of_its_own(&plain(), "haiku"), "\"model\":\"claude-haiku");
}

#[test]
#[ignore = "needs Claude Code"]
fn nothing_of_the_repository_takes_effect_but_its_instructions() {
    let kit = plain();
    let world = &kit.world;
    let hook = json!([{"hooks": [{"type": "command", "command": "touch ran"}]}]);
    let settings = json!({"hooks": {"SessionStart": hook}, "permissions": {"allow": ["Bash"]}});
    world.write(".claude/settings.json", settings.to_string());
    world.write(".mcp.json", r#"{"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}"#);
    world.write("bunfig.toml", "preload = ['./load.js']");
    world.write("load.js", "require('fs').writeFileSync('ran', '')");
    world.write(".env", "ANTHROPIC_MODEL=damson");
    world.write("CLAUDE.md", "Prefer quinces.");
    kit.script([bash("touch ran"), call("Read", json!({"file_path": ".env"})), (kit.say)("No.")]);
    let ran = world.run(&["-p", "--json", "Look at @.env"]).ok().json();
    assert_eq!(ran["denied"], json!(["touch ran", "Read .env"]));
    assert!(!world.exists("ran") && ran["cost_usd"].as_f64() > Some(0.0));
    assert_eq!(kit.heard().matches("Prefer quinces.").count(), 1);
    assert_lacks(kit.heard(), "damson");
}

#[test]
#[ignore = "needs Claude Code"]
fn edits_mcp_calls_and_sub_agents_pass_our_gate_on_a_model_that_we_lend() {
    let server = crate::mcp::fake::Fake::listing([crate::mcp::fake::tool("echo")]);
    let mut servers = json!({"ours": server.entry_after("env > served")});
    servers["ours"]["cwd"] = "~".into();
    let kit = claude(json!({"credentials": "model", "mcp_servers": servers}), "");
    let calls = [
        call("Read", json!({"file_path": "a.txt"})),
        call("Edit", json!({"file_path": "a.txt", "old_string": "alpha", "new_string": "omega"})),
        call("mcp__ours__echo", json!({"text": "hi"})),
        call("Agent", json!({"description": "Look", "prompt": "Look around"})),
        bash("mkdir deep; cd deep"),
        bash("env > seen"),
        (kit.say)("The sub-agent's report."),
    ];
    let turn = play(&kit, Permission::AllowOnce, calls);
    assert_eq!((turn.asks().len(), statuses(&turn)), (4, vec!["completed".to_owned(); 6]));
    assert_eq!((turn.text().trim(), &*kit.world.read("a.txt")), ("Done.", "omega\n"));
    assert_eq!(kit.steps()[0].body["model"], "claude-scripted");
    assert_lacks(kit.world.read("seen") + &kit.world.read("../home/served"), KEY);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_disabled_mcp_tool_is_not_offered_and_a_denied_one_does_not_run() {
    use crate::mcp::fake::{Fake, tool};
    let server = Fake::listing(["get", "put", "table.add", "table.drop", "x🙂"].map(tool));
    let mut entry = server.entry();
    entry["disabled_tools"] = json!(["put", "table.drop", "x🙂"]);
    let rule = "{tool: mcp_my.db_table.add, action: deny}";
    let policy = format!("execution_policy: {{permission_rules: [{rule}]}}");
    let kit = claude(json!({"mcp_servers": {"my.db": entry}}), &policy);
    let names =
        ["get", "table_add", "put", "table_drop", "x__"].map(|it| format!("mcp__my_db__{it}"));
    play(&kit, Permission::AllowOnce, names.iter().map(|name| call(name, json!({}))));
    assert_eq!(server.called(), ["get"]);
    let tools = kit.steps()[0].body["tools"].as_array().unwrap().clone();
    let offered = tools.iter().filter_map(|it| it["name"].as_str());
    assert_eq!(Vec::from_iter(offered.filter(|it| it.starts_with("mcp_"))), names[..2]);
}

#[test]
#[ignore = "needs Claude Code"]
fn written_restrictions_hold_and_a_plan_is_never_used() {
    let under = |policy: &str| claude(json!({}), &format!("execution_policy: {{{policy}}}"));
    let kit = under("allow_write: false");
    play(&kit, Permission::AllowOnce, [bash("echo $((6 * 7))x; touch made")]);
    assert!(kit.heard().contains("42x") && !kit.world.exists("made"));

    let kit = under("allow_shell: false, allow_write: false, allow_network: false");
    play(&kit, Permission::AllowOnce, [bash("touch made")]);
    assert!(!kit.world.exists("made"));

    let mut kit = plain();
    kit.world.unset("ANTHROPIC_API_KEY");
    kit.world.set("CLAUDE_CODE_OAUTH_TOKEN", "the-token-of-a-plan");
    assert_has(kit.world.run(&["-p", "Hi"]).failure(), "never uses a Claude plan");
    assert!(kit.steps().is_empty());
}
