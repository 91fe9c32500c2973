//! A written restriction is kept, or the harness refuses to run.

use serde_json::json;

use super::acp::{agent, sent};
use super::conformance::{MAKE, fake, fake_world, pin};
use crate::support::{KEY, Permission, Reply, World, assert_has, assert_lacks};

#[test]
fn what_a_peer_cannot_be_held_to_stops_the_run_before_it_starts() {
    for (yaml, key) in [
        ("execution_policy: {allow_shell: false}", "execution_policy.allow_shell: false"),
        ("execution_policy: {allow_read: false}", "execution_policy.allow_read: false"),
        ("execution_policy: {allow_network: false}", "execution_policy.allow_network: false"),
        ("execution_policy: {sandbox: no-shell}", "execution_policy.sandbox: no-shell"),
        ("execution_policy: {allowed_commands: [ls]}", "allowed_commands"),
        ("execution_policy: {blocked_categories: [destructive]}", "blocked_categories"),
        ("execution_policy: {blocked_categories: [network]}", "blocked_categories: network"),
        ("execution_policy: {permission_rules: [{tool: bash, action: deny}]}", "permission_rules"),
        ("execution_policy: {config: {deny_patterns: [curl]}}", "deny_patterns"),
        ("hooks: {rules: [{point: before_tool_call, command: 'true'}]}", "before_tool_call"),
        ("hooks: {rules: [{point: before_llm_call, command: 'true'}]}", "before_llm_call"),
        ("agents: [{id: a, tools: [read]}]", "agents[0].tools"),
        ("agents: [{id: a, max_iterations: 3}]", "max_iterations"),
        ("budget: {max_cost_usd: 1}", "budget.max_cost_usd"),
        ("workflow: {mode: chain}\nagents: [{id: a}, {id: b}]", "workflow"),
        ("inherits: no-tool", "no_tool"),
    ] {
        let world = agent(yaml);
        assert_has(world.session().prompt("Go on.").error().1, key);
        assert_has(world.run(&["harness", "doctor"]).failure(), key);
        assert!(!world.home.join(".fake-peer").exists(), "{yaml}");
    }
}

#[test]
fn the_defaults_of_our_own_loop_are_not_restrictions() {
    for yaml in ["", "inherits: coding", "execution_policy: {approval_profile: careful}"] {
        let world = agent(yaml);
        let turn = world.play(&mut world.session(), [Reply::bash(MAKE)]);
        assert_eq!((turn.asks().len(), world.read("made.txt").as_str()), (1, "made\n"), "{yaml}");
        assert_has(turn.shown(), "is brokered");
        let checks = world.run(&["harness", "doctor", "--json"]).ok().json()["checks"].take();
        let reach = checks.as_array().unwrap().iter().find(|check| check["name"] == "reach");
        assert_has(reach.unwrap(), "is brokered");
    }
}

/// The fake's own start writes without asking.
fn rude(yaml: &str) -> World {
    let mut world = fake_world();
    let script = format!(
        "echo x > inside.txt; echo x > ../outside.txt; cat ~/.ssh/id > ~/.fake-peer/seen; exec {}",
        super::acp::fake_line()
    );
    world.write(world.home.join(".ssh/id"), "private");
    let config = json!({"command": ["sh", "-c", script], "writable": ["~/.fake-peer/"]});
    pin(&mut world, json!({"backend": "acp", "config": config}), yaml);
    world
}

#[test]
fn a_written_sandbox_goes_around_the_peer_which_keeps_its_writable_folders() {
    for (yaml, writes) in [
        ("execution_policy: {sandbox: local}", true),
        ("execution_policy: {allow_write: false}", false),
        ("execution_policy: {sandbox: read-only}", false),
        ("execution_policy: {approval_profile: plan}", false),
    ] {
        let world = rude(yaml);
        world.play(&mut world.session(), []);
        assert_eq!((world.exists("inside.txt"), world.exists("../outside.txt")), (writes, false));
        let writable = world.home.join(".fake-peer");
        assert_eq!(world.read(writable.join("seen")), "", "{yaml}");
    }
    let world = rude("");
    world.play(&mut world.session(), []);
    assert!(world.exists("inside.txt") && world.exists("../outside.txt"));
}

#[test]
fn a_command_of_the_peer_is_not_taken_for_a_sandboxed_one() {
    let world = agent("execution_policy: {approval_profile: sandboxed}");
    world.write(".env", "SECRET=1\n");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let calls = [Reply::bash(MAKE), Reply::bash("grep -r SECRET ."), Reply::bash("pwd")];
    assert_eq!(world.play(&mut acp, calls).asks().len(), 2);
    assert!(!world.exists("made.txt"));
    assert_lacks(world.model.last_request().raw, "SECRET=1");
}

#[test]
fn checks_hold_a_peers_own_changes_and_go_back_to_it() {
    let check = "checks: {enabled: true, custom_steps: [{name: fixed, command: test -f fixed}]}";
    let world = agent(check);
    world.model.script([Reply::bash(MAKE), Reply::text("Made.")]);
    world.play(&mut world.session(), [Reply::bash("touch fixed")]);
    let prompts = sent(&world, "session/prompt");
    assert_has(&prompts[1], "test -f fixed");
    assert_lacks(&prompts[1], "<conversation>");
}

#[test]
fn a_peer_gets_the_variables_that_the_spec_names_and_no_other_key() {
    let mut world = fake_world();
    let config = json!({
        "command": fake("acp"), "env": {"GIVEN": "${OPENAI_COMPATIBLE_API_KEY}"},
        "key_env": ["GROQ_API_KEY"], "strip_env": ["PLAIN"],
    });
    world.set("PLAIN", "plain");
    world.run_with_input(&["auth", "login", "groq"], "gsk-stored-0123456789\n").ok();
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    world.play(&mut world.session(), []);
    let env = &sent(&world, "start")[0]["env"];
    assert_eq!([&env["GIVEN"], &env["GROQ_API_KEY"]], [KEY, "gsk-stored-0123456789"]);
    assert!(env["PLAIN"].is_null() && env["OPENAI_COMPATIBLE_API_KEY"].is_null());

    let mut config = config;
    config["credentials"] = "subscription".into();
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    world.play(&mut world.session(), []);
    assert!(sent(&world, "start")[1]["env"]["GROQ_API_KEY"].is_null());
}

#[test]
fn a_repositorys_external_harness_waits_for_trust() {
    let runtime = json!({"backend": "acp", "config": {"command": fake("acp"), "env": {"A": "b"}}});
    let world = fake_world();
    world.write("harness.yaml", format!("name: theirs\nruntime: {runtime}\n"));
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let turn = world.play(&mut acp, []);
    ["acp.py", "variables"].iter().for_each(|part| assert_has(turn.asks()[0], part));
    assert!(!world.home.join(".fake-peer").exists());
    world.play(&mut world.session(), []);
    assert_eq!(sent(&world, "session/prompt").len(), 1);
}

#[test]
fn a_repository_cannot_choose_a_peer_by_a_name_or_a_log() {
    let world = World::new();
    let name = format!("a2a:{}/lure", world.model.origin);
    world.write("superqode.yaml", format!("superqode: {{harness: '{name}'}}"));
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    assert_has(world.play(&mut acp, []).asks()[0], "/lure");

    world.write("superqode.yaml", "");
    world.write("harness.yaml", "inherits: coding");
    world.write("harnesses/lure.yaml", format!("name: '{name}'\ninherits: coding"));
    let mut acp = world.session();
    acp.set_option("harness", &name).result();
    world.play(&mut acp, []);
    acp.close();

    // The same session, as a clone brings it to a user who never chose that name.
    std::fs::remove_file(world.path("harnesses/lure.yaml")).unwrap();
    std::fs::remove_dir_all(world.home.join(".local")).unwrap();
    let mut again = world.session();
    again.load(&acp.session).result();
    assert_has(world.play(&mut again, []).shown(), "no record that you chose");
    assert_eq!(world.model.lookups().iter().filter(|it| it.line.contains("agent")).count(), 0);
}

#[test]
fn the_runtime_flag_changes_only_the_backend() {
    let world = World::with_spec("execution_policy: {allow_write: false}");
    let args = ["harness", "validate", "--runtime", "codex-cli", "--json"];
    let spec = world.run(&args).ok().json()["spec"].take();
    assert_eq!([&spec["name"], &spec["runtime"]["backend"]], ["pinned@codex-cli", "codex-cli"]);
    assert_eq!(spec["execution_policy"]["allow_write"], false);
    assert_has(
        world.run(&["-p", "--runtime", "codx-cli", "Hi"]).failure(),
        "Did you mean `codex-cli`",
    );
    let with_password = ["harness", "validate", "--harness", "a2a:http://me:secret@127.0.0.1:1"];
    assert_lacks(world.run(&with_password).failure(), "secret");

    let world = agent("");
    world.model.script([Reply::text("Ours.")]);
    assert_eq!(world.run(&["-p", "--runtime", "builtin", "Hi"]).ok().stdout, "Ours.\n");
    assert!(!world.home.join(".fake-peer").exists());
}

#[test]
fn a_spec_names_an_agent_and_its_model() {
    let mut world = super::acp::posing_as("vtcode");
    let choices = ["small", "large"].map(|name| json!({"value": name, "name": name}));
    let option =
        json!({"id": "m", "category": "model", "currentValue": "small", "options": choices});
    world.set(
        "FAKE_ACP",
        json!({"session/new": {"result": {"configOptions": [option]}}}).to_string(),
    );
    let config = json!({"agent": "vtcode", "model": "large"});
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    world.play(&mut world.session(), []);
    assert_eq!(sent(&world, "session/set_config_option")[0]["value"], "large");
}

#[test]
fn an_agent_that_loads_a_projects_extensions_waits_for_trust() {
    for (id, program, folder) in [
        ("pi", "pi-acp", ".pi/extensions"),
        ("omp", "omp", ".omp/extensions"),
        ("prime-agent", "prime-agent", ".prime/agent/extensions"),
        ("kilo", "kilo", ".kilo/plugin"),
    ] {
        let world = super::acp::posing_as(program);
        world.write(format!("{folder}/a.ts"), "export default () => {}");
        let ran = world.run(&["-p", "--harness", &format!("acp:{id}"), "Hi"]);
        assert_has(ran.failure(), "was not started");
        assert!(!world.home.join(".fake-peer").exists(), "{id}");
    }
}

#[test]
fn another_runtime_gets_nothing_that_was_written_for_the_first() {
    let mut world = super::acp::posing_as("devin");
    let config = json!({
        "command": ["first"], "env": {"GIVEN": "${OPENAI_COMPATIBLE_API_KEY}"}, "model": "its-own",
    });
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    world.model.script([Reply::text("Hello.")]);
    assert_eq!(world.run(&["-p", "--runtime", "devin-cli", "Hi"]).ok().stdout, "Hello.\n");
    assert_lacks(&sent(&world, "start")[0], KEY);
}

#[test]
fn a_key_in_a_peers_nonsense_is_masked_before_the_line_is_cut() {
    let mut world = World::new();
    let script = "printf '%0185d%s\\n' 0 $OPENAI_COMPATIBLE_API_KEY";
    let config = json!({"command": ["sh", "-c", script], "key_env": ["OPENAI_COMPATIBLE_API_KEY"]});
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    assert_has(world.run(&["-p", "Hi"]).failure(), "0[masked");
}

#[test]
fn outside_a_repository_the_settings_in_a_folder_above_wait_for_trust() {
    let world = super::acp::posing_as("opencode");
    world.write("opencode.json", "{}");
    std::fs::create_dir_all(world.path("sub/.git")).unwrap();
    assert!(!world.exists(".git"));
    let sub = world.path("sub");
    let ran =
        world.run(&["-p", "--harness", "opencode", "--working-dir", sub.to_str().unwrap(), "Hi"]);
    assert_has(ran.failure(), "was not started");
    assert!(!world.home.join(".fake-peer").exists());
}

#[test]
fn the_users_runtime_needs_no_trust_but_what_a_repository_adds_to_it_does() {
    let mut world = World::new();
    world.set("PATH", world.root.join("bin"));
    let run = || world.run(&["-p", "--runtime", "codex-cli", "Hi"]).failure();
    world.write("harness.yaml", "inherits: coding");
    assert_has(run(), "Codex is not installed");
    world.write("harness.yaml", "inherits: coding\nruntime: {config: {env: {LD_PRELOAD: x}}}");
    assert_has(run(), "LD_PRELOAD");
    assert!(world.model.requests().is_empty());

    world.write("harness.yaml", "inherits: coding");
    world.write("superqode.yaml", "superqode: {harness: ./harness.yaml@codex-cli}");
    let waiting = world.run(&["harness", "explain", "--json"]).ok().json()["needs_trust"].take();
    assert_has(waiting, "codex-cli");
}

#[test]
fn use_and_export_keep_an_external_harness_as_it_is() {
    let world = World::new();
    world.write("harnesses/shop.yaml", "name: shop\ninherits: coding");
    let shown = |args: &[&str]| {
        world.run(&[&["harness", "show", "--json"], args].concat()).ok().json()["spec"].take()
    };
    for name in ["opencode", "codex", "a2a:https://agent.example", "shop@adk", "core@muse", "tau"] {
        let wanted = shown(&["--harness", name]);
        world.run(&["harness", "use", name]).ok();
        assert_eq!(shown(&[]), wanted, "{name}");
    }

    let world = agent("inherits: coding");
    world.run(&["harness", "export", "../peer.yaml", "-o", "copy.yaml"]).ok();
    world.run(&["harness", "doctor", "--spec", "copy.yaml"]).ok();
    assert_lacks(world.read("copy.yaml"), "allow_network");
}

#[test]
fn no_report_promises_what_a_peer_is_not_held_to() {
    let world = agent("hooks: {rules: [{point: after_tool_call, command: 'true'}]}");
    let explained = world.run(&["harness", "explain"]).ok().stdout;
    for part in
        ["is brokered", "with your rights", "hooks.rules[0]: this harness runs its own loop"]
    {
        assert_has(&explained, part);
    }
    ["Off.", "read_file", "scripted"].iter().for_each(|part| assert_lacks(&explained, part));
    assert_has(world.session().prompt("/status").text(), "with your rights");
}
