use serde_json::json;

use super::{harness, in_force, under};
use crate::support::{KEY, Reply, World, assert_has, assert_lacks};

const SAMPLE: &str = include_str!("../../samples/export-format-1.yaml");

#[test]
fn an_export_makes_the_same_harness_in_another_project() {
    let (here, there) = (World::new(), World::new());
    here.write("../base.yaml", "inherits: coding\nexecution_policy: {allowed_commands: [make]}");
    here.write(
        "harness.yaml",
        "name: Shop/EU\ninherits: ../base.yaml\ncontext: {instruction_files: [AGENTS.md, docs/style.md]}\n\
         agents: [{id: a, system_prompt: \"One\\n  Two \\n\"}]\n\
         checks: {custom_steps: [{name: t, command: make test}]}",
    );
    here.write("AGENTS.md", "Only here");
    here.write("docs/style.md", "Prices are in cents.\r\n");
    here.write(".agents/skills/ship/SKILL.md", "How to ship");
    here.write(".agents/skills/ship/tag.sh", "git tag \"$1\"\n");
    there.write("../export.yaml", harness(&here, "export").ok().stdout);
    let told = harness(&there, "import ../export.yaml").ok().stderr;
    assert_has(&told, "Sessions here run .superqode/harnesses/shop-eu.yaml");
    assert_has(under(&told, "asks you to agree"), "make test");
    assert_eq!(in_force(&there), in_force(&here));
    for file in ["docs/style.md", ".agents/skills/ship/SKILL.md", ".agents/skills/ship/tag.sh"] {
        assert_eq!(there.read(file), here.read(file));
    }
    assert!(!there.exists("AGENTS.md"));
    assert_has(harness(&there, "diff ../export.yaml").ok().stdout, "the same settings");
}

#[test]
fn an_export_holds_no_secret() {
    let world = World::new();
    let spec = "inherits: coding\ncontext: {instruction_files: [../out.md, leak.md, link.md, .env]}\n\
        runtime: {config: {mcp: {a: {command: x, env: {TOKEN: hush, DB_PW: hush, PASS2: hush}}}}}\n";
    world.write("harness.yaml", spec);
    world.write("../out.md", "hush");
    world.write("leak.md", format!("Use {KEY}"));
    world.link("link.md", world.write(".env", "hush"));
    world.write(".agents/skills/a/.env", "hush");
    world.link(".agents/skills/b", &world.home);
    let ran = harness(&world, "export").ok();
    assert_has(&ran.stdout, "${TOKEN}");
    ["hush", KEY].iter().for_each(|secret| assert_lacks(&ran.stdout, secret));
    assert_eq!(under(&ran.stderr, "Not carried over").lines().count(), 6);
    for (lines, key) in [
        (format!("description: {KEY}"), "description"),
        ("metadata: {api_key: hush}".into(), "metadata.api_key"),
        ("model_policy: {config: {base_url: 'https://h/v1?key=hush'}}".into(), "config.base_url"),
        ("execution_policy: {allowed_commands: [db --password hush]}".into(), "allowed_commands"),
        ("hooks: {rules: [{point: stop, command: [x, --token, hush]}]}".into(), "hooks.rules"),
    ] {
        world.write("harness.yaml", format!("{spec}{lines}"));
        assert_has(harness(&world, "export -o out.yaml").failure(), key);
        assert!(!world.exists("out.yaml"));
    }
}

#[test]
fn an_external_harness_is_exported_without_a_key_in_its_url_or_variables() {
    let world = World::new();
    let export = |backend: &str, config: &str| {
        let runtime = format!("runtime: {{backend: {backend}, config: {{{config}}}}}");
        world.write("harness.yaml", format!("name: x\n{runtime}"));
        harness(&world, "export")
    };
    let with_env = |env: &str| export("acp", &format!("command: [x], env: {{{env}}}"));
    assert_has(export("a2a", "url: 'https://h/a2a?api_key=hush'").failure(), "config.url");
    for env in [
        "DB: 'Host=h;Password=hush'",
        "API_KEYS: hush",
        "TOKEN_CI: Zm9vYmFyMTIzNDU2Nzg5",
        "TOKEN: 'sk-real${X}'",
        "TOKEN: '${X}real'",
        "ARGS: '--token ${X}real'",
    ] {
        assert_has(with_env(env).failure(), "runtime.config.env.");
    }
    export("a2a", "url: 'https://auth:8443/a2a?version=1'").ok();
    with_env("MAX_TOKENS: '4096', AUTH_MODE: oauth, TOKEN_FILE: /run/t, TOKEN_CI: '${T}'").ok();
    assert_has(with_env("AUTH: 'Bearer ${X}', SECRET: '${A}:${B}'").ok().stdout, "Bearer ${X}");
}

#[test]
fn the_stored_sample_imports_and_a_newer_format_is_refused() {
    let world = World::new();
    world.write("../e.yaml", SAMPLE.replace("superqode_export: 1", "superqode_export: 2"));
    assert_has(harness(&world, "import ../e.yaml").failure(), "needs a newer SuperQode");
    world.write("../e.yaml", SAMPLE);
    harness(&world, "import ../e.yaml").ok();
    world.model.script([Reply::text("Ok.")]);
    assert_eq!(world.run(&["--json", "-p", "Hi"]).ok().json()["harness"], "shop");
    assert_has(world.model.last_request().system(), "Prices are integers, in cents.");
}

#[test]
fn an_import_writes_only_new_text_files_inside_the_workspace_or_nothing() {
    let world = World::new();
    world.write("mine.md", "Mine");
    world.link("linked", &world.home);
    let absolute = world.root.join("a.md").display().to_string();
    for (name, cause) in [
        ("../a.md", "is no instruction file"),
        (absolute.as_str(), "is no instruction file"),
        (".git/a.md", "is no instruction file"),
        ("Makefile", "is no instruction file"),
        ("linked/a.md", "through a link"),
        ("mine.md", "mine.md exists"),
    ] {
        let files = json!({"first.md": "x", name: "x"});
        let export = json!({"superqode_export": 1, "harness": {"name": "n"}, "files": files});
        world.write("../e.json", export.to_string());
        assert_has(harness(&world, "import ../e.json").failure(), cause);
        assert!(!world.exists("first.md") && !world.exists(".superqode"));
    }
    assert_eq!(world.read("mine.md"), "Mine");
    world.write("mine.md", "x");
    harness(&world, "import ../e.json").ok();
}
