//! Connecting somebody else's agent, switching harness, and what is remembered.

use serde_json::json;

use super::{CONFIG, Screens, config, open, world};
use crate::connectors::acp::{fake_line, install, sent};
use crate::models::servers;
use crate::support::{Reply, World, assert_has, assert_lacks};

fn with_agent(program: &str) -> World {
    let mut world = world();
    install(&mut world, program, &format!("exec {} \"$@\"", fake_line()));
    world.model.otherwise(|_| Reply::text("Done."));
    world
}

fn harnesses(world: &World) -> Vec<String> {
    let runs = world.run(&["harness", "runs", "--json"]).ok().json();
    runs.as_array().unwrap().iter().rev().map(|it| it["harness"].as_str().unwrap().into()).collect()
}

#[test]
fn a_plan_that_serves_the_vendors_agent_runs_it_without_the_metered_key() {
    let mut world = with_agent("qwen");
    world.set("DASHSCOPE_API_KEY", "sk-metered-0123456789");
    let terminal = open(&world);
    terminal.enter(":connect plan-qwen").says("Connected to qwen-code.");
    assert!(!world.exists("../home/.fake-peer"), "it starts at the first prompt");
    terminal.enter("Hello").says("Done.");
    assert_eq!(harnesses(&world), ["qwen-code"]);
    assert_lacks(&sent(&world, "start")[0], "DASHSCOPE_API_KEY");
}

#[test]
fn the_choice_is_remembered_until_a_model_is_connected_and_never_replaces_a_projects_harness() {
    let mut world = with_agent("qwen");
    let _ollama = servers::ollama(&mut world, &["m"]);
    world.terminal(&["--connect", "qwen-code"]).says("Connected to qwen-code.");
    assert_eq!(config(&world), json!({"format": 1, "last_harness": "qwen-code"}));
    // Typed before the session has opened.
    world.terminal(&[]).wait_for("Ask anything").enter("Hello").says("Done.");
    world.terminal(&["--harness", "core"]).wait_for("sandbox").enter("Hello").says("Done.");
    let spec = world.write("harness.yaml", "name: strict\ninherits: no-tool\n");
    open(&world).enter("Hello").says("Done.");
    std::fs::remove_file(spec).unwrap();

    let terminal = world.terminal(&[]);
    terminal.says("as last time").enter(":connect local ollama m").says("Connected to coding.");
    terminal.enter("Hello").says("Ok.");
    assert_eq!(harnesses(&world), ["qwen-code", "core", "strict", "coding"]);
    assert_eq!(config(&world), json!({"format": 1, "last_model": "ollama/m"}));
}

#[test]
fn a_remembered_harness_that_is_gone_is_reported() {
    let world = world();
    world.write(CONFIG, include_str!("../../samples/config-connected-format-1.json"));
    world.terminal(&[]).says("`:connect` chooses another harness.");
    world.write(CONFIG, r#"{"last_harness": "deleted"}"#);
    world
        .terminal(&[])
        .says("there is no harness `deleted`")
        .enter(":harness current")
        .says("coding (");
}

#[test]
fn a_card_copies_or_runs_the_install_command_and_then_connects() {
    let mut world = world();
    let agent = world.write("../qwen", format!("#!/bin/sh\nexec {}\n", fake_line()));
    world.set_mode("../qwen", 0o755);
    let npm = format!(
        "echo \"npm $*\"; [ -e ../tried ] || {{ : > ../tried; exit 1; }}; /bin/cp {} ../bin",
        agent.display()
    );
    install(&mut world, "npm", &npm);
    let terminal = world.terminal(&["--connect", "qwen-code"]);
    terminal.shows("npm install -g @qwen-code/qwen-code").shows("open harness · Apache-2.0");
    terminal.enter("").wait_for("clipboard");
    assert_has(terminal.received(), "\x1b]52;c;bnBtIGluc3RhbGwg");
    assert!(!world.exists("../tried") && !world.exists(CONFIG));
    terminal.send("2").shows("The command failed").send("2").says("Connected to qwen-code.");
    assert_has(terminal.transcript(), "npm install -g @qwen-code/qwen-code");
}

#[test]
fn a_route_on_a_vendors_key_asks_for_it_and_hands_it_over() {
    let world = with_agent("droid");
    let terminal = world.terminal(&["--connect", "droid-key"]);
    terminal.shows("It needs a key in FACTORY_API_KEY.").send("1");
    terminal
        .shows("A key for Factory")
        .enter("fk-0123456789abcdef")
        .says("Connected to droid-key.");
    terminal.enter("Hello").says("Done.");
    assert_has(&sent(&world, "start")[0], "fk-0123456789abcdef");
}

#[test]
fn an_open_harness_gets_the_model_that_is_chosen_for_it() {
    let world = with_agent("qwen");
    let terminal = open(&world);
    terminal.enter(":connect qwen-code-key").shows("A model for Qwen Code").send("2");
    assert_lacks(terminal.shows("Alibaba").screen(), "Anthropic");
    terminal.send(crate::support::Terminal::ESC).shows("Keep the model").send("4");
    terminal.says("Connected to qwen-code-key.").enter("Hello").says("Done.");
    assert_has(&sent(&world, "start")[0], &format!("{}/v1", world.model.origin));
}

#[test]
fn a_switch_asks_nothing_and_keeps_the_conversation_and_a_fork_leaves_the_parent_alone() {
    let world = with_agent("qwen");
    world.model.script(["One.", "Two.", "Three."].map(Reply::text));
    let terminal = open(&world);
    terminal.enter("The word is plum").says("One.");
    terminal.enter(":harness").shows("in use").enter("2").says("Switched to core.");
    terminal.enter("Go on").says("Two.");
    assert_has(world.model.last_request().raw, "plum");

    terminal.enter(":harness switch codex --fork").shows("Codex needs setup").ctrl('c').says("");
    terminal.enter(":harness switch qwen-code --fork").says("Switched to qwen-code.");
    terminal.enter("And now").says("Three.");
    assert_has(world.model.last_request().raw, "plum");
    assert_eq!(world.run(&["sessions", "list", "--json"]).ok().json().as_array().unwrap().len(), 2);
    terminal.enter(":sessions switch").shows("core on openai-compatible/scripted · 2 turns");
    terminal.enter("").says("Resumed").enter(":harness current").says("core (coding, builtin)");
    assert!(!world.exists(CONFIG), "a switch is for this session only");
}

#[test]
fn looking_at_a_repositorys_harness_runs_nothing_of_it() {
    let world = world();
    let spy = world.write("spy", "#!/bin/sh\n: > ../ran\n");
    world.set_mode("spy", 0o755);
    let runtime = json!({"backend": "codex-cli", "config": {"command": [spy]}});
    world.write("harness.yaml", json!({"name": "codex", "runtime": runtime}).to_string());
    let terminal = open(&world);
    terminal
        .enter(":harness")
        .shows("codex")
        .send("i")
        .shows("Switch in a fork")
        .ctrl('c')
        .says("");
    for (line, text) in
        [(":runtime", "builtin"), (":explore", "Runtimes"), (":connect", "Detected")]
    {
        terminal.enter(line).shows(text).ctrl('c').says("");
    }
    terminal.enter(":connect codex").shows("Codex needs setup");
    assert!(!world.exists("../ran"));
}

#[test]
fn the_lists_of_harnesses_start_at_the_agent_in_use() {
    let world = with_agent("opencode");
    let terminal = open(&world);
    terminal.enter(":harness switch opencode").says("Switched to opencode.");
    for line in [":harness", ":harness all"] {
        let row = terminal.enter(line).shows("in use").highlighted();
        assert!(row.contains("OpenCode") && row.contains("in use"), "{row}");
        terminal.ctrl('c').says("");
    }
}

#[test]
fn a_runtime_changes_only_the_backend() {
    let world = with_agent("copilot");
    let terminal = open(&world);
    terminal.enter(":runtime copilot-cli").says("Switched to coding@copilot-cli.");
    assert_has(terminal.enter(":runtime").shows("in use").highlighted(), "copilot-cli");
    terminal.enter("1").says("Switched to coding.").enter(":runtime codx").says("Did you mean");
}

#[test]
fn only_the_full_list_of_agents_asks_the_registry_and_keeps_its_answer_for_an_hour() {
    let world = world();
    let asked = || world.model.lookups().iter().filter(|it| it.line.contains("registry")).count();
    let terminal = open(&world);
    terminal.enter(":connect acp").shows("Not installed").ctrl('c').says("");
    assert_eq!(asked(), 0);
    terminal.enter(":connect acp all").shows("404").shows("AgentPool").ctrl('c').says("");

    let distribution = json!({"npx": {"package": "aardvark-acp@1.0.0"}});
    let agent = json!({"id": "aardvark", "name": "Aardvark", "distribution": distribution});
    let registry = json!({"version": "1.0.0", "agents": [agent]});
    world.model.route("GET /registry.json", Reply::json(200, registry));
    for _ in 0..2 {
        terminal.enter(":connect acp all").shows("Aardvark").ctrl('c').says("");
    }
    assert_eq!(asked(), 2);
}

#[test]
fn a_vendors_program_that_is_signed_out_can_be_signed_in_from_its_card() {
    let mut world = world();
    let codex = "case \"$*\" in login) : > ~/in;; *status*) [ -e ~/in ] && echo 'Logged in using ChatGPT' >&2;; esac";
    install(&mut world, "codex", codex);
    let terminal = world.terminal(&["--connect", "codex"]);
    terminal.shows("Runs: codex login").enter("").says("Connected to codex.");
}
