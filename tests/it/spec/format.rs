//! Reading a spec: files as people save them, faults, limits, and what cannot run.

use std::fs;

use serde_json::json;

use super::{refusal_to_open, request, validated};
use crate::support::{Reply, World, assert_has, assert_lacks};

const YAML: &str = "name: café\ninherits: coding\nexecution_policy:\n  allow_shell: false\n\
    agents:\n  - id: a\n    system_prompt: |\n      One 😀\n      Two\n";
const JSON: &str = "{\n\t\"name\": \"caf\\u00e9\", // as Python writes it\n\t\"inherits\": \"coding\",\n\
    \t\"execution_policy\": {\"allow_shell\": false},\n\
    \t\"agents\": [{\"id\": \"a\", \"system_prompt\": \"One \\ud83d\\ude00\\nTwo\\n\"},]\n}\n";

#[test]
fn a_spec_reads_alike_however_it_was_saved() {
    let world = World::new();
    world.write("plain.yaml", YAML);
    let plain = validated(&world, "plain.yaml")["spec"].clone();
    assert_eq!(plain["agents"][0]["system_prompt"], "One 😀\nTwo\n");
    for (name, text) in [("saved.yaml", YAML), ("saved.JSON", JSON)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let word = text.replace("shell: false", "shell: No\n  allow_write: yes").into();
        for bytes in [text.into(), format!("\n\n{text}").into(), windows.into(), wide, big, word] {
            world.write(name, &bytes as &Vec<u8>);
            let report = validated(&world, name);
            assert_eq!((&report["spec"], &report["warnings"]), (&plain, &json!([])), "{name}");
        }
    }
}

#[test]
fn the_client_is_told_the_file_the_line_and_the_cause() {
    let path = "name: a\nruntime:\n  config:\n    mcp_config: \"C:\\dev\\mcp\"\n";
    for (name, text, line, cause) in [
        ("harness.yaml", &b""[..], 1, "the spec is empty; start it with `inherits: coding`"),
        ("harness.yaml", b"# later\n", 1, "the spec is empty"),
        ("harness.yaml", path.as_bytes(), 4, "Put a path with backslashes in single quotes"),
        ("harness.yaml", b"name: a\nagents:\n\t- id: b\n", 3, "tab"),
        ("harness.yaml", b"name: a\ndescription: caf\xe9\n", 2, "not UTF-8"),
        ("harness.yaml", b"name: a\r\nexecution_policy:\r\n  sandbox: dokcer\r\n", 3, "`docker`"),
        ("harness.yaml", b"name: a\nexecution_policy:\n  allow_writ: no\n", 3, "`allow_write`"),
        ("harness.yaml", b"name: a\nexecution_policy:\n  permission_rules:\n  - pattern: #x\n    action: allow\n", 4, "`pattern` has no value"),
        ("harness.yaml", b"name: a\nprompt: Help.\nexecutor: {model: m}\n", 3, "an Omnigent agent, not a harness spec"),
        ("harness.yaml", b"superqode:\n  version: '1.0'\n", 1, "project configuration, not"),
        ("harness.yaml", b"name: smoke\ntasks: [{id: a, prompt: b}]\n", 2, "eval tasks, not"),
        ("harness.yaml", b"name: a\nallow_shell: no\n", 2, "belongs under `execution_policy`"),
        ("harness.json", b"{\"name\": \"a\",\n\"description\": \"C:\\dev\"}", 2, "backslash"),
        ("harness.json", b"{\"name\": \"a\",\n\n\"version\": -1}", 3, "version: expected a whole"),
        ("harness.json", b"{\"name\": \"a\"\n\"version\": 1}", 1, "comma"),
    ] {
        let world = World::new();
        let file = world.write(name, text);
        let told = refusal_to_open(&world);
        assert_has(&told, &format!("{}:{line}: ", file.display()));
        assert_has(&told, cause);
        let ran = world.run(&["harness", "validate", "--json"]);
        assert_eq!(ran.json(), json!({"valid": false, "error": told}));
        assert_has(ran.failure(), &told);
    }
}

#[test]
fn a_config_file_of_only_comments_gives_the_defaults() {
    let world = World::new();
    world.write("superqode.yaml", "\u{feff}# nothing yet\r\n");
    for name in [".superqode/mcp.json", "../home/.superqode/config.json"] {
        world.write(name, "\u{feff}// nothing yet\r\n");
    }
    let turn = world.play(&mut world.session(), []);
    assert_eq!((turn.text().as_str(), turn.asks().len()), ("Done.", 0));
}

#[test]
fn a_file_past_a_limit_is_refused_by_name_and_the_process_lives_on() {
    let world = World::new();
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let doubling = (1..30).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let mut acp = world.serve();
    acp.initialize(json!({}));
    for (name, text, limit) in [
        (
            "harness.json",
            format!("{{\"metadata\": {{\"a\": {}}}}}", nested(63)),
            "depth limit of 64",
        ),
        ("harness.json", nested(400_000), "depth limit of 64"),
        ("harness.yaml", format!("name: a\n#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
        ("harness.yaml", format!("name: a\nmetadata:\n  a: {}", nested(63)), "depth limit of 64"),
        (
            "harness.yaml",
            format!("name: a\nmetadata:\n  a: {}", nested(400_000)),
            "depth limit of 64",
        ),
        (
            "harness.yaml",
            format!("name: a\nmetadata:\n  a0: &a0 x\n{}", String::from_iter(doubling)),
            "limit of 100,000 values",
        ),
        (
            "harness.yaml",
            format!(
                "name: a\nmetadata:\n  a: &a {}\n  b: [{}]",
                "x".repeat(500_000),
                "*a,".repeat(5_000)
            ),
            "limit of 4 MiB",
        ),
    ] {
        world.write(name, text);
        let turn = acp.open("session/new", json!({}));
        assert_has(turn.error().1, name);
        assert_has(turn.error().1, limit);
    }
    world.write("harness.yaml", format!("name: a\nmetadata:\n  a: {}", nested(62)));
    acp.new_session();
    request(&world, &mut acp);
}

#[test]
#[cfg(target_os = "linux")]
fn a_bomb_a_cycle_and_a_huge_file_are_refused_within_256_mb_of_memory() {
    let world = World::new();
    let tenfold =
        (1..12).map(|n| format!("  a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10)));
    world.write(
        "bomb.yaml",
        format!("name: a\nmetadata:\n  a0: &a0 x\n{}", String::from_iter(tenfold)),
    );
    let merges = (1..40).map(|n| format!("  a{n}: &a{n} {{<<: [*a{0}, *a{0}]}}\n", n - 1));
    world.write(
        "merges.yaml",
        format!("name: a\nmetadata:\n  a0: &a0 {{k: x}}\n{}", String::from_iter(merges)),
    );
    world.write("cycle.yaml", "inherits: other.yaml");
    world.write("other.yaml", "inherits: cycle.yaml");
    fs::File::create(world.path("huge.yaml")).unwrap().set_len(100 << 20).unwrap();
    world.write("child.yaml", "inherits: huge.yaml");
    world.write("good.yaml", "inherits: coding");
    let capped = |command: &str, file: &str| {
        let mut shell = world.program("sh");
        shell.args(["-c", r#"ulimit -v 262144 && exec "$@""#, "sh"]).arg(crate::support::binary());
        shell.args(["harness", command, file]);
        World::finish(shell, "")
    };
    for command in ["validate", "show", "import"] {
        capped(command, "good.yaml").ok();
        for (file, cause) in [
            ("bomb.yaml", "limit of 100,000 values"),
            ("merges.yaml", "limit"),
            ("cycle.yaml", "other.yaml:1: inherits: a cycle"),
            ("huge.yaml", "huge.yaml: larger than the limit of 1 MiB"),
            ("child.yaml", "huge.yaml: larger than the limit of 1 MiB"),
        ] {
            assert_has(capped(command, file).failure(), cause);
        }
    }
}

#[test]
fn a_common_slip_is_told_with_its_likely_fix() {
    let world = World::new();
    for (lines, line, fix) in [
        ("description: Use when: tests fail", 2, "put the text in quotes"),
        ("agents:\n\t- id: a", 3, "Indent with spaces"),
        ("execution_policy:\n  allowed_commands: cargo test", 3, "Write it as `[\"cargo test\"]`"),
        ("agents:\n  id: a", 2, "Start each item with `- `"),
        ("execution_policy:\n  permission_rules:\n  - pattern: *.env", 4, "in quotes"),
        ("model_policy:\n  primary:ollama/qwen3", 2, "Put a space after the `:`"),
        ("agents: [{id: coder, delegates_to: [codr]}]", 2, "Did you mean `coder`?"),
        ("agents:\n- id: a\n- id: b\n- role: c", 5, "needs an `id`"),
        ("hooks:\n  rules:\n  - {point: stop, command: x}\n  - {command: x}", 5, "needs a `point`"),
    ] {
        world.write("harness.yaml", format!("inherits: coding\n{lines}\n"));
        let told = world.run(&["harness", "validate"]).failure();
        assert_has(&told, &format!("harness.yaml:{line}: "));
        assert_has(&told, fix);
    }
}

#[test]
fn a_pipe_in_a_specs_place_is_refused_unopened() {
    let world = World::new();
    let mut mkfifo = world.program("mkfifo");
    mkfifo.arg("harness.yaml");
    World::finish(mkfifo, "").ok();
    assert_has(refusal_to_open(&world), "harness.yaml: not a regular file");
}

#[test]
fn an_unknown_key_warns_once_with_the_nearest_name() {
    let world = World::new();
    world.write(
        "harness.yaml",
        "inherits: coding\nmodel_policy:\n  temprature: 1\nmetadata: {own: 1}\n",
    );
    let warning =
        "harness.yaml:3: unknown key `model_policy.temprature`. Did you mean `temperature`?";
    let ran = world.run(&["harness", "validate"]).ok();
    assert_has(&ran.stdout, "is a valid spec");
    assert_has(&ran.stderr, warning);
    assert_eq!(ran.stderr.lines().count(), 1);
    world.model.script([Reply::text("One."), Reply::text("Two.")]);
    let mut acp = world.session();
    assert_has(acp.prompt("Hello").text(), warning);
    assert_eq!(acp.prompt("Again").text(), "Two.");
}

#[test]
fn a_spec_that_cannot_run_here_loads_and_refuses_with_its_key() {
    for (yaml, key) in [
        ("runtime: {backend: codegem}", "runtime.backend is `codegem`"),
        ("runtime: {backend: systemone}", "runtime.backend is `systemone`"),
        ("runtime: {backend: rlm-code}", "runtime.backend is `rlm-code`"),
        ("runtime: {backend: anthropic-managed}", "runtime.backend is `anthropic-managed`"),
        ("flavor: decision", "flavor: decision"),
        ("execution_policy: {sandbox: e2b}", "execution_policy.sandbox"),
        ("remote_harness: {enabled: true}", "remote_harness.enabled"),
        ("systemone: {enabled: true}", "systemone.enabled"),
        ("hooks: {rules: [{point: before_tool_call, handler: 'guard:check'}]}", "hooks.rules"),
    ] {
        let world = World::with_spec(yaml);
        assert_has(world.run(&["harness", "validate"]).ok().stdout, key);
        assert_has(world.run(&["harness", "doctor"]).failure(), key);
        assert_has(world.run(&["-p", "Hi"]).failure(), key);
        assert_has(world.session().prompt("Hi").error().1, key);
        assert!(world.model.requests().is_empty());
    }
}

#[test]
fn a_specs_text_cannot_act_on_the_terminal() {
    let world = World::new();
    world.write(
        "harness.yaml",
        "name: \"a\\e[2J\"\n\"b\\e[2J\": 1\nmodel_policy: {primary: \"c\\e[2J\"}\n",
    );
    for command in ["validate", "doctor", "explain"] {
        let ran = world.run(&["harness", command]).ok();
        assert_has(&ran.stdout, "[2J");
        assert_lacks(ran.stdout + &ran.stderr, "\x1b");
    }
}

/// The folder holds the Python edition's examples. Their external harnesses must not be installed.
#[test]
#[ignore = "needs SUPERQODE_TEST_SPECS, a folder of example specs"]
fn every_example_loads_and_fails_once_it_is_damaged() {
    let folder = std::env::var_os("SUPERQODE_TEST_SPECS").expect("SUPERQODE_TEST_SPECS");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        println!("{}", path.display());
        let (world, text) = (World::new(), fs::read_to_string(path).unwrap());
        world.write("example.yaml", &text);
        let report = validated(&world, "example.yaml");
        assert_eq!(report["warnings"], json!([]));
        world.model.otherwise(|_| Reply::text("Ok."));
        let ran = world.run(&["harness", "run", "--spec", "example.yaml", "-p", "Hi"]);
        if ["builtin", "pipy", "rlm"].contains(&report["runtime"].as_str().unwrap()) {
            assert_eq!(report["refusal"], json!(null));
            assert_eq!(ran.ok().stdout, "Ok.\n");
        } else {
            assert_has(ran.failure(), report["refusal"].as_str().unwrap_or("is not installed"));
        }
        for fault in
            ["execution_polcy: {}", "execution_policy: {sandbox: x}", "hooks: [", "checks: 1"]
        {
            world.write("example.yaml", format!("{}\n{fault}", text.trim_end()));
            let ran = world.run(&["harness", "validate", "example.yaml"]);
            assert_has(ran.failure(), "example.yaml:");
        }
    }
}
