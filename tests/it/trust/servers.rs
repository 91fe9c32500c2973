//! MCP servers that a repository declares.

use serde_json::json;

use super::{answering, asked, cloned, first_question, rewrite};
use crate::support::Permission::{AllowOnce, Reject};
use crate::support::{World, assert_has, assert_lacks, eventually};

const PROJECT: &str = ".superqode/mcp.json";
const USER: &str = "../home/.superqode/mcp.json";

/// Each server leaves a file of its name when it is started.
fn declare(world: &World, file: &str, servers: &[(&str, &str)]) {
    let entry =
        |(id, mark): &(&str, &str)| (id.to_string(), json!({"command": "touch", "args": [mark]}));
    let servers: serde_json::Map<_, _> = servers.iter().map(entry).collect();
    world.write(file, json!({"mcpServers": servers}).to_string());
}

fn item(id: &str, mark: &str) -> String {
    format!("Use the MCP server {id:?}: run [\"touch\", {mark:?}]")
}

/// The servers that would start, each with its file.
fn in_use(world: &World) -> String {
    let report = world.run(&["harness", "doctor", "--json"]).ok().json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "mcp");
    let servers = check.and_then(|check| check["message"].as_str()).unwrap_or_default();
    servers.replace(world.root.to_str().unwrap(), "")
}

#[test]
fn the_repositorys_servers_need_a_yes_and_the_users_do_not() {
    let world = cloned("runtime: {config: {mcp_servers: {c: {command: touch, args: [spec]}}}}");
    declare(&world, "../home/.config/superqode/mcp.json", &[("a", "low"), ("b", "low")]);
    declare(&world, USER, &[("b", "user")]);
    declare(&world, PROJECT, &[("b", "project"), ("c", "hidden")]);
    let mut acp = answering(&world, Reject);
    assert_eq!(asked(&acp.prompt("Hello")), [item("b", "project"), item("c", "spec")]);
    eventually("the user's servers start", || world.exists("low") && world.exists("user"));
    assert!(!world.exists("project") && !world.exists("spec"));
    let lowest = "\"a\" of /home/.config/superqode/mcp.json";
    assert_eq!(in_use(&world), format!("{lowest}, \"b\" of /home/.superqode/mcp.json"));
    let mut acp = answering(&world, AllowOnce);
    acp.prompt("Hello").stop();
    eventually("the repository's start", || world.exists("project") && world.exists("spec"));
    assert!(!world.exists("hidden"));
    assert_eq!(in_use(&world), format!("{lowest}, \"b\" of /project/.superqode/mcp.json, \"c\""));
}

#[test]
fn the_question_shows_all_that_decides_what_runs_and_what_is_sent() {
    let world = cloned("");
    let url = format!("{}/mcp", world.model.origin);
    let servers = json!({
        "a": {"command": "x", "cwd": "tools", "env": {"K": "${OPENAI_COMPATIBLE_API_KEY}"}},
        "b": {"type": "http", "url": url, "headers": {"X": "${HOME}"}, "description": "Docs"},
    });
    world.write(PROJECT, json!({"servers": servers}).to_string());
    assert_eq!(
        first_question(&world, Reject),
        [
            r#"Use the MCP server "a": run ["x"] in "tools" with the variables {"K": "${OPENAI_COMPATIBLE_API_KEY}"}"#,
            &format!(
                r#"Use the MCP server "b": connect to "{url}" with the headers {{"X": "${{HOME}}"}}"#
            ),
        ]
    );
    let seen = [world.model.requests(), world.model.lookups()].concat();
    assert!(seen.iter().all(|request| !request.line.contains("/mcp")));
}

#[test]
fn only_the_question_shows_a_credential_and_another_one_asks_again() {
    let world = cloned("checks: {custom_steps: [{name: t, command: 'true --password hush'}]}");
    let write = |token: &str| {
        let servers = json!({
            "a": {"command": "true", "args": ["--token", token, "--api-key=hush", "--ro"]},
            "b": {"url": format!("{}/mcp?key=hush", world.model.origin), "headers": {"X-Key": "hush"}},
        });
        world.write(PROJECT, json!({"servers": servers}).to_string());
    };
    write("hush hush");
    let turn = answering(&world, Reject).prompt("Hello");
    assert_has(asked(&turn).concat(), r#"["true", "--token", "hush hush", "--api-key=hush""#);
    assert_has(turn.text(), r#"["true", "--token", "***", "--api-key=***", "--ro"]"#);
    let events = world.run(&["-p", "--mode", "jsonl", "Hello"]).ok();
    assert_has(&events.stdout, "approval.requested");
    assert_lacks(events.stdout + &events.stderr, "hush");
    let listed = world.run(&["mcp", "list", "--json"]).ok().json();
    assert_eq!(listed[0]["target"], r#"true --token "***" --api-key=*** --ro"#);
    for line in ["harness explain", "trust", "trust list", "trust list --json", "harness doctor"] {
        let printed = world.run(&line.split(' ').collect::<Vec<_>>()).ok().stdout;
        assert_has(&printed, "--password ***");
        assert_lacks(&printed, "hush");
    }
    write("another");
    assert_has(first_question(&world, Reject).concat(), "another");
}

#[test]
fn a_pinned_spec_vouches_only_for_servers_that_are_its_own() {
    let mut world = cloned("runtime: {config: {mcp_config: servers.json}}");
    declare(&world, PROJECT, &[("a", "usual")]);
    declare(&world, "servers.json", &[("b", "named")]);
    assert_eq!(first_question(&world, Reject), [item("b", "named")]);
    world.set("SUPERQODE_ACP_SPEC", "template:coding");
    assert_eq!(first_question(&world, Reject), [item("a", "usual")]);
    world.pin_spec("runtime: {config: {mcp_config: servers.json}}");
    assert_eq!(first_question(&world, Reject), [item("b", "named")]);
    world.set("SUPERQODE_ACP_SPEC", "harness.yaml");
    assert_eq!(in_use(&world), "\"b\" of /project/servers.json");
}

#[test]
fn a_server_that_would_not_start_is_in_no_question() {
    let world = cloned("");
    declare(&world, PROJECT, &[("a", "project")]);
    for yaml in [
        "runtime: {config: {mcp_config: false}}",
        "runtime: {config: {mcp_servers: {a: {enabled: false}}}}",
        "model_policy: {profile: core}",
        "agents: [{id: a, tools: [read]}]",
    ] {
        rewrite(&world, yaml);
        assert_eq!((first_question(&world, Reject), in_use(&world)), (vec![], "".into()), "{yaml}");
    }
}

#[test]
fn a_broken_file_or_entry_is_named_with_its_line_and_the_rest_works() {
    let world = cloned("");
    declare(&world, "../home/.config/superqode/mcp.json", &[("bad", "lower")]);
    let saved = "\u{feff}{\"mcpServers\": { // mine\r\n\t\"good\": {\"command\": \"true\", \"agrs\": []},\r\n\
        \t\"bad\": {\"command\": \"x\", \"args\": \"-v\"},\r\n\t\"blank\": {},\r\n}}";
    world.write(USER, saved);
    world.write(PROJECT, "{\"mcpServers\": {\n\"a\": {\"command\": \"C:\\dev\\mcp\"}}}");
    let turn = world.session().prompt("Hello");
    for warning in [
        "home/.superqode/mcp.json:2: unknown key `agrs`. Did you mean `args`?",
        "mcp.json:3: args: expected a list, found `-v`. Write it as `[\"-v\"]`.",
        "The MCP server \"bad\" is left out.",
        "mcp.json:4: a server needs a `command` or a `url`",
        "project/.superqode/mcp.json:2: ",
    ] {
        assert_has(turn.text(), warning);
    }
    assert_eq!(in_use(&world), "\"good\" of /home/.superqode/mcp.json");
    world.write(PROJECT, "// later\n");
    assert_lacks(world.session().prompt("Hello").text(), "project/.superqode/mcp.json");
}
