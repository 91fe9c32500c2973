//! Opening an agent's session: its servers, its mode, and resuming it.

use serde_json::{Value, json};

use super::{agent, answers, posing_as, sent};
use crate::connectors::conformance::{Kit, Reach, fake, fake_world, pin};
use crate::support::{Reply, assert_has, assert_lacks, binary};

#[test]
fn enabled_mcp_servers_go_to_the_agent_and_are_not_started_here() {
    let mut world = fake_world();
    world.set("DB_TOKEN", "hush");
    let servers = json!({
        "db": {"command": "touch", "args": ["started"], "env": {"TOKEN": "${DB_TOKEN}"}},
        "docs": {"url": "https://example.invalid/mcp", "headers": {"X-Key": "${DB_TOKEN}"}},
        "events": {"url": "https://example.invalid/sse", "transport": "sse"},
        "gone": {"command": "no-such-server"},
        "narrow": {"command": "touch", "tools": ["one"]},
        "less": {"command": "touch", "disabled_tools": ["one"]},
        "nested": {"command": "pwd", "cwd": "sub dir"},
        "own": {"command": "server", "env": {"PATH": "/nowhere:sub dir"}},
        "off": {"command": "touch", "enabled": false},
    });
    let config = json!({"command": fake("acp"), "mcp_servers": servers});
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    let can = json!({"agentCapabilities": {"mcpCapabilities": {"http": true}}});
    answers(&mut world, json!({"initialize": {"result": can}}));
    world.write("sub dir/server", "");
    let turn = world.play(&mut world.session(), []);
    let opened = &sent(&world, "session/new")[0];
    let given = opened["mcpServers"].as_array().unwrap();
    assert_eq!(Vec::from_iter(given.iter().map(|it| &it["name"])), ["db", "docs", "nested", "own"]);
    assert_eq!(given[3]["command"], json!(world.path("sub dir/server")));
    assert!(given[0]["command"].as_str().unwrap().ends_with("/touch"));
    assert_eq!(given[0]["env"], json!([{"name": "TOKEN", "value": "hush"}]));
    let headers = json!([{"name": "X-Key", "value": "hush"}]);
    assert_eq!((&given[1]["type"], &given[1]["headers"]), (&json!("http"), &headers));
    let mut nested = world.program(given[2]["command"].as_str().unwrap());
    nested.args(given[2]["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    assert_has(crate::support::World::finish(nested, "").ok().stdout, "/sub dir\n");
    for id in ["events", "gone", "less", "narrow"] {
        assert_has(turn.shown(), &format!("does not get the MCP server `{id}`"));
    }
    assert_eq!((&opened["cwd"], world.exists("started")), (&json!(world.workspace), false));
}

#[test]
fn a_rule_against_an_mcp_tool_is_refused_even_for_an_agent_that_always_asks() {
    let file = "run_command.'*' = 'house'\nasks = ['reads', 'edits', 'commands', 'fetches']";
    for (tool, is_kept) in [("read_file", true), ("mcp__db", false)] {
        let mut world = posing_as("house");
        world.write("../home/.superqode/agents/house.toml", file);
        let policy =
            format!("execution_policy: {{permission_rules: [{{tool: {tool}, action: deny}}]}}");
        pin(&mut world, json!({"backend": "acp", "config": {"agent": "house"}}), &policy);
        world.model.script([Reply::text("Hello.")]);
        let ran = world.run(&["-p", "Hello there"]);
        match is_kept {
            true => assert_has(&ran.ok().stdout, "Hello."),
            false => assert_has(ran.failure(), "cannot keep `execution_policy.permission_rules`"),
        }
    }
}

#[test]
fn a_session_is_resumed_or_loaded_and_else_retold() {
    let can = |capabilities| json!({"initialize": {"result": {"agentCapabilities": capabilities}}});
    let refuses = json!({"session/resume": {"error": {"code": -32002, "message": "It has gone"}}});
    for (given, method, is_retold) in [
        (json!({}), "session/resume", false),
        (can(json!({"loadSession": true})), "session/load", false),
        (can(json!({})), "session/new", true),
        (refuses, "session/new", true),
    ] {
        let mut world = agent("");
        answers(&mut world, given);
        let kit = Kit::new(world, Reach::Brokered);
        let mut first = kit.world.session();
        kit.exchange(&mut first, "Remember the apricot", "Noted well.");
        first.close();
        let mut second = kit.world.session();
        second.load(&first.session).result();
        let turn = kit.exchange(&mut second, "Which one", "That one.");
        assert_lacks(turn.text(), "Noted well.");
        assert_eq!(sent(&kit.world, method).len(), 1 + usize::from(is_retold), "{method}");
        assert_eq!(
            sent(&kit.world, "session/prompt")[1].to_string().contains("apricot"),
            is_retold
        );
        assert_has(kit.heard(), "apricot");
    }
}

#[test]
fn an_agent_is_put_in_the_mode_in_which_it_asks() {
    let mut world = posing_as("goose");
    let modes =
        json!({"currentModeId": "auto", "availableModes": [{"id": "auto"}, {"id": "approve"}]});
    let mut given = json!({"session/new": {"result": {"modes": modes}}});
    answers(&mut world, given.clone());
    world.model.script([Reply::text("Hello.")]);
    world.run(&["-p", "Go", "--harness", "goose"]).ok();
    assert_eq!(sent(&world, "session/set_mode")[0]["modeId"], "approve");
    given["session/set_mode"] = json!({"error": {"code": -32603, "message": "No"}});
    answers(&mut world, given);
    assert_has(
        world.run(&["-p", "Go", "--harness", "goose"]).failure(),
        "refused the mode `approve`",
    );
    assert_eq!(sent(&world, "session/prompt").len(), 1);
}

#[test]
fn what_an_agent_asks_before_is_relied_on_only_while_its_switches_are_ours() {
    let mut world = posing_as("opencode");
    let no_shell = "execution_policy: {allow_shell: false}";
    let mut run = |config: Value| {
        pin(&mut world, json!({"backend": "acp", "config": config}), no_shell);
        world.model.script([Reply::text("Hello.")]);
        world.run(&["-p", "Go"])
    };
    run(json!({"command": ["opencode", "acp"]})).ok();
    for config in [
        json!({"agent": "opencode", "command": ["opencode", "acp", "--other"]}),
        json!({"agent": "opencode", "env": {"OPENCODE_PERMISSION": "{}"}}),
    ] {
        assert_has(run(config).failure(), "cannot keep `execution_policy.allow_shell");
    }
    let starts = sent(&world, "start");
    assert_has(starts[0]["env"]["OPENCODE_PERMISSION"].as_str().unwrap(), r#""bash":"deny""#);
    assert_eq!(starts.len(), 1);
    world.write("opencode.json", "{}");
    pin(&mut world, json!({"backend": "acp", "config": {"agent": "opencode"}}), no_shell);
    world.run(&["trust", "--yes"]).ok();
    assert_has(world.run(&["-p", "Go"]).failure(), "cannot keep `execution_policy.allow_shell");
}

#[test]
fn an_agent_does_not_start_beside_settings_for_it_that_are_not_trusted() {
    let world = posing_as("opencode");
    let run = |plugin: &str| {
        world.write(".opencode/plugins/a.js", plugin);
        world.run(&["-p", "Go", "--harness", "opencode"])
    };
    let error = run("one").failure();
    assert_has(&error, "Let OpenCode run the programs in");
    assert_has(&error, "`acp:opencode` was not started");
    assert!(!world.exists(world.home.join(".fake-peer")) && world.model.requests().is_empty());
    world.run(&["trust", "--yes", "--harness", "opencode"]).ok();
    world.model.script([Reply::text("Hello.")]);
    assert_has(run("one").ok().stdout, "Hello.");
    assert_has(run("two").failure(), "was not started");
}

#[test]
fn the_runtimes_that_speak_acp_start_their_agents() {
    for (runtime, program, args) in [
        ("copilot-sdk", "copilot", json!(["--acp", "--stdio"])),
        ("copilot-cli", "copilot", json!(["--acp", "--stdio"])),
        ("grok-cli", "grok", json!(["agent", "stdio"])),
        ("devin-cli", "devin", json!(["acp"])),
        ("deepseek-harness", "dsh", json!(["--profile", "acp"])),
    ] {
        let world = posing_as(program);
        world.model.script([Reply::text("Hello.")]);
        assert_eq!(world.run(&["-p", "Go", "--runtime", runtime]).ok().stdout.trim(), "Hello.");
        assert_eq!(sent(&world, "start")[0]["args"], args);
    }
}

#[test]
fn a_harness_that_starts_us_on_itself_ends() {
    let mut world = fake_world();
    let command = json!([binary(), "serve", "acp", "--spec", world.root.join("peer.yaml")]);
    pin(&mut world, json!({"backend": "acp", "config": {"command": command}}), "");
    assert_has(world.run(&["-p", "Go"]).failure(), "nested 3 deep");
}
