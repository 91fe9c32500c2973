//! Agents that are missing, exit, hang, flood or talk nonsense.

use serde_json::json;

use super::{agent, answers, end, install};
use crate::connectors::conformance::{fake_world, is_running, pin};
use crate::support::{Reply, World, assert_has, eventually};

const GREETS: &str = r#"read l; echo '{"id":1,"result":{"protocolVersion":1}}'
read l; echo '{"id":2,"result":{"sessionId":"s"}}'; read l"#;

/// The run fails for this cause, and the session goes on with our own loop.
#[track_caller]
fn fails(world: &World, cause: &str) -> String {
    let mut acp = world.session();
    let error = acp.prompt("Go").error().1.to_owned();
    assert_has(&error, cause);
    assert_has(world.log(&acp.session), "run.failed");
    acp.set_option("harness", "template:core").result();
    world.play(&mut acp, []);
    error
}

/// The same for a shell script, which also leaves a child and some last words.
#[track_caller]
fn script_fails(script: &str, cause: &str) {
    let mut world = World::new();
    let script = format!("sleep 600 & echo $! > child; echo last words >&2\n{script}");
    let runtime = json!({"backend": "acp", "config": {"command": ["sh", "-c", script]}});
    let limit = if cause.contains("said nothing") { 1 } else { 600 };
    pin(&mut world, runtime, &format!("model_policy: {{config: {{first_byte_timeout: {limit}}}}}"));
    assert_has(fails(&world, cause), "last words");
    let child = world.read("child").trim().parse().unwrap();
    eventually("the end of its child", || !is_running(child));
}

/// Prints the line for ever. `$n` counts.
fn repeats(message: serde_json::Value) -> String {
    let line = message.to_string().replace('"', "\\\"");
    format!("{GREETS}\nn=10; while :; do n=$((n+1)); echo \"{line}\"; done")
}

#[test]
fn a_missing_agent_says_how_to_install_it() {
    let mut world = fake_world();
    install(&mut world, "other", "");
    world.write("opencode", "#!/bin/sh\ntouch ran\n");
    world.set_mode("opencode", 0o755);
    world.set("PATH", format!("{}:.:{}/bin", world.workspace.display(), world.root.display()));
    for (config, cause) in [
        (json!({"agent": "opencode"}), "Install it with: npm i -g opencode-ai"),
        (json!({"agent": "harn"}), "See https://harnlang.com"),
        (json!({"agent": "openclaw"}), "No command is known"),
        (json!({"agent": "opencod"}), "Did you mean `opencode`"),
        (json!({}), "names no agent"),
    ] {
        pin(&mut world, json!({"backend": "acp", "config": config}), "");
        fails(&world, cause);
    }
    assert!(!world.exists("ran"));
}

#[test]
fn an_agent_that_exits_or_hangs() {
    script_fails("exit 3", "exited with code 3");
    script_fails(&format!("{GREETS}; exit 0"), "exited with code 0");
    script_fails(&format!("{GREETS}; wait"), "said nothing");
}

#[test]
fn an_agent_that_floods() {
    let update = |update| json!({"method": "session/update", "params": {"sessionId": "s", "update": update}});
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "$n", "status": "pending"});
    script_fails(&repeats(update(call)), "over 1000 calls open");
    script_fails(&repeats(json!({"level": "info"})), "printed JSON that is not JSON-RPC");
    let thought = json!({"sessionUpdate": "other", "content": "x".repeat(60_000)});
    script_fails(&repeats(update(thought)), "more than the limit");
}

#[test]
fn an_agent_that_talks_nonsense() {
    script_fails("read l; echo Usage: agent; exit 2", "not JSON");
    script_fails(r#"read l; echo '{"id":1,"result":7}'; wait"#, "speaks ACP version null");
    for (given, cause) in [
        (json!({"initialize": {"result": {"protocolVersion": 2}}}), "speaks ACP version 2"),
        (
            json!({"initialize": {"error": {"code": 1, "message": "Too old"}}}),
            "did not start: Too old",
        ),
        (json!({"session/new": {"result": {"sessionId": 7}}}), "a session with no id"),
    ] {
        let mut world = agent("");
        answers(&mut world, given);
        fails(&world, cause);
    }
    let world = agent("");
    world.model.script([end(json!({"result": {"stopReason": "tired"}}))]);
    fails(&world, "no reason that ACP has");
}

#[test]
fn an_agent_that_died_between_prompts_is_started_again_and_resumes() {
    let world = agent("execution_policy: {approval_profile: yolo}");
    let mut acp = world.session();
    let pid: u32 = world.told(&mut acp, Reply::bash("echo $PPID")).trim().parse().unwrap();
    World::finish(
        {
            let mut kill = world.program("sh");
            kill.args(["-c", &format!("kill -9 {pid}")]);
            kill
        },
        "",
    )
    .ok();
    eventually("the end of the agent and its keeper", || {
        !crate::connectors::conformance::descendants(acp.child.id()).into_iter().any(is_running)
    });
    world.play(&mut acp, []);
    assert_eq!(super::sent(&world, "session/resume").len(), 1);
}

#[test]
#[ignore = "waits for a real limit"]
fn a_line_of_its_log_does_not_end_a_slow_turn() {
    let mut world = World::new();
    let end = json!({"id": 3, "result": {"stopReason": "end_turn"}});
    let script = format!("{GREETS}; echo Asking the model; sleep 11; echo '{end}'; read l");
    pin(&mut world, json!({"backend": "acp", "config": {"command": ["sh", "-c", script]}}), "");
    assert_eq!(world.session().prompt("Go").stop(), "end_turn");
}
