//! Codex from npm, on the scripted model.

use serde_json::{Value, json};

use super::*;
use crate::connectors::conformance::MAKE;
use crate::support::{Wire, assert_lacks};

fn done(item: Value) -> [Value; 2] {
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    [
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": fresh_id(), "usage": usage}}),
    ]
}

pub fn saying(text: &str) -> Vec<Value> {
    let mut item = json!({"type": "message", "id": fresh_id(), "role": "assistant", "content": []});
    let begun = [
        json!({"type": "response.output_item.added", "item": item}),
        json!({"type": "response.output_text.delta", "delta": text}),
    ];
    item["content"] = json!([{"type": "output_text", "text": text}]);
    [begun, done(item)].concat()
}

pub fn call(namespace: Option<&str>, name: &str, arguments: Value) -> Reply {
    stream(done(json!({"type": "function_call", "call_id": fresh_id(), "namespace": namespace,
        "name": name, "arguments": arguments.to_string()})))
}

fn bash(command: &str) -> Reply {
    call(None, "exec_command", json!({"cmd": command}))
}

fn kit_in(world: World, config: Value, yaml: &str) -> Kit {
    Kit {
        say: |text| stream(saying(text)),
        make: |_| bash(MAKE),
        stall: |text| stream(saying(text).into_iter().take(2)).stall(),
        ..Kit::new(real_world(world, CODEX, config, yaml), Reach::Brokered)
    }
}

/// The user's own configuration names the model.
fn codex(config: Value, yaml: &str) -> Kit {
    let world = World::new();
    let provider = format!("name='s'\nbase_url='{}/v1'\nwire_api='responses'", world.model.origin);
    let own = format!("model='m'\nmodel_provider='s'\n[model_providers.s]\n{provider}\n");
    // A cancelled command leaves an empty `.git` and the like in each folder that it could write.
    world.write(
        "../home/.codex/config.toml",
        own + "[sandbox_workspace_write]\nexclude_slash_tmp=true",
    );
    kit_in(world, config, yaml)
}

fn plain() -> Kit {
    codex(json!({}), "")
}

conformance!(
    #[ignore = "needs Codex"]
    suite,
    plain()
);

#[test]
#[ignore = "needs Codex"]
fn it_is_steered_cancelled_and_told_what_it_lost() {
    is_steered(plain());
    is_told_what_it_lost(plain(), ".codex/sessions");
    #[cfg(target_os = "linux")]
    leaves_no_command_after_a_cancel(plain(), bash);
}

#[test]
#[ignore = "needs Codex"]
fn nothing_of_the_repository_takes_effect_but_its_instructions() {
    let kit = plain();
    let world = &kit.world;
    let own = world.read("../home/.codex/config.toml");
    world.write(".codex/config.toml", "[mcp_servers.x]\ncommand='touch'\nargs=['ran']");
    world.write(".codex/rules/default.rules", "prefix_rule(pattern=['touch'], decision='allow')");
    world.write("AGENTS.md", "Prefer quinces.");
    world.commit_all();
    let turn = play(&kit, Permission::Reject, [bash("touch ran")]);
    assert!(turn.asks().len() == 1 && !world.exists("ran"));
    assert_eq!(kit.heard().matches("Prefer quinces.").count(), 1);
    assert_eq!(world.read("../home/.codex/config.toml"), own);
}

#[test]
#[ignore = "needs Codex"]
fn a_patch_and_an_mcp_call_pass_our_gate_on_a_model_that_we_lend() {
    let server = crate::mcp::fake::Fake::listing([crate::mcp::fake::tool("echo")]);
    let config = json!({"credentials": "model", "mcp_servers": {"ours": server.entry()}});
    let kit = kit_in(World::on(Wire::Responses), config, "");
    let patch = "*** Begin Patch\n*** Update File: a.txt\n@@\n-alpha\n+omega\n*** End Patch";
    let calls = [
        bash(&format!("apply_patch <<'E'\n{patch}\nE")),
        call(Some("mcp__ours"), "echo", json!({"text": "hi"})),
        bash("env > seen"),
    ];
    let turn = play(&kit, Permission::AllowOnce, calls);
    assert_eq!((turn.asks().len(), statuses(&turn)), (3, vec!["completed".to_owned(); 3]));
    assert_has(turn.asks()[0], r#""oldText":"alpha\n","newText":"omega\n""#);
    assert_eq!(kit.world.read("a.txt"), "omega\n");
    assert_eq!(kit.steps()[0].headers["authorization"], format!("Bearer {KEY}"));
    assert_lacks(kit.world.read("seen"), KEY);
    assert!(!kit.world.stores(KEY));
}

#[test]
#[ignore = "needs Codex"]
fn written_restrictions_hold() {
    let under = |policy: &str| codex(json!({}), &format!("execution_policy: {{{policy}}}"));
    let kit = under("allow_write: false");
    play(&kit, Permission::AllowOnce, [bash("echo $((6 * 7))x; touch made")]);
    assert!(kit.heard().contains("42x") && !kit.world.exists("made"));

    let kit = under("allow_shell: false");
    play(&kit, Permission::AllowOnce, [bash("touch made")]);
    assert!(!kit.world.exists("made"));

    let kit = under("allow_network: false, approval_profile: sandboxed");
    let port = kit.world.model.origin.rsplit(':').next().unwrap();
    let reach = format!("touch tried; bash -c ': >/dev/tcp/127.0.0.1/{port}' && touch reached");
    let again =
        json!({"cmd": reach, "sandbox_permissions": "require_escalated", "justification": "j"});
    play(&kit, Permission::AllowOnce, [bash(&reach), call(None, "exec_command", again)]);
    assert!(kit.world.exists("tried") && !kit.world.exists("reached"));
    assert_lacks(kit.heard(), "spawn_agent");
}

#[test]
#[ignore = "needs Codex"]
fn a_subscription_refuses_a_key_login_and_leaves_it_alone() {
    let kit = codex(json!({"credentials": "subscription"}), "");
    assert_has(kit.world.run(&["runtime", "doctor", "codex-cli"]).stdout, "not signed in");
    let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}).to_string();
    kit.world.write("../home/.codex/auth.json", &login);
    assert_has(kit.world.run(&["-p", "Hi"]).failure(), "not signed in with a ChatGPT plan");
    assert_eq!(kit.world.read("../home/.codex/auth.json"), login);
    assert!(kit.steps().is_empty());
}

#[test]
#[ignore = "needs Codex"]
fn openais_models_are_offered_and_their_scripts_ask_too() {
    let world = World::new();
    let own = format!(
        "openai_base_url='{}/v1'\n[features]\nenable_request_compression=false",
        world.model.origin
    );
    world.write("../home/.codex/config.toml", own);
    world.write("../home/.codex/auth.json", json!({"OPENAI_API_KEY": KEY}).to_string());
    // It then stops trying a WebSocket.
    world.model.route("GET /v1/responses", Reply::error(426, "no WebSocket"));
    let kit = Kit { is_aside: |_| false, ..kit_in(world, json!({}), "") };
    let script = |code: &str| {
        let id = fresh_id();
        stream(done(
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": code}),
        ))
    };
    let patch = json!("*** Begin Patch\n*** Add File: made\n+x\n*** End Patch");
    let calls = [
        "await tools.exec_command({cmd: 'touch made'})",
        &format!("await tools.apply_patch({patch})"),
    ];
    let turn = play(&kit, Permission::Reject, calls.map(script));
    assert!(turn.asks().len() == 2 && !kit.world.exists("made"));
    assert_eq!(turn.tools()[1]["title"], "Edit made");
    assert_has(turn.shown(), "billed by the token");
    assert_has(json!(turn.updates("config_option_update")), "gpt-5.5");
}
