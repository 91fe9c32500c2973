use serde_json::json;

use super::{harness, in_force, under};
use crate::support::{Reply, World, assert_has, assert_lacks};

#[test]
fn a_new_spec_differs_from_its_template_only_in_name_and_runs() {
    let templates = harness(&World::new(), "list-templates --json").ok().json();
    for name in templates.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()) {
        let world = World::new();
        harness(&world, &format!("init -t {name}")).ok();
        let changes = &harness(&world, &format!("diff {name} --json")).ok().json()["changes"];
        assert_eq!(*changes, json!([{"key": "name", "from": "project", "to": name}]));
    }
    let world = World::new();
    assert_has(harness(&world, "init shop").ok().stderr, "Sessions here run harness.yaml");
    world.model.script([Reply::text("Ok.")]);
    assert_eq!(world.run(&["--json", "-p", "Hi"]).ok().json()["harness"], "shop");

    let examples =
        world.read("harness.yaml").replace("\n# checks", "\nchecks").replace("\n#  ", "\n ");
    world.write("harness.yaml", examples.replace("# budget", "budget"));
    assert_eq!(in_force(&world)["checks"]["custom_steps"][0]["name"], "tests");
    assert_eq!(in_force(&world)["budget"]["max_steps"], 100);
}

#[test]
fn the_flags_choose_parent_workflow_and_place() {
    let world = World::new();
    let blank = harness(&world, "init --blank --preset core -o -").ok().stdout;
    assert_eq!(blank, "name: project\ninherits: core\n");
    assert!(!world.exists("harness.yaml"));
    let told = harness(&world, "init no -t benchmark-coding --preset router -o harness.json").ok();
    assert_has(under(&told.stderr, "asks you to agree"), "no sandbox");
    let spec = in_force(&world);
    assert_eq!((&spec["name"], &spec["agents"][2]["id"]), (&json!("no"), &json!("devops")));
    assert_has(harness(&world, "init -o a/b.yaml --minimal").ok().stderr, "harness use a/b.yaml");
    assert_has(harness(&world, "init -t codng").failure(), "Did you mean `coding`");
    assert_has(harness(&world, "init --preset ruter").failure(), "Did you mean `router`");
    assert_has(world.run(&["harness", "init", " "]).failure(), "needs a name");
    assert!(!world.exists("harness.yaml"));
}

#[test]
fn a_file_is_replaced_only_by_force_and_keeps_its_link_and_mode() {
    let world = World::new();
    let strict = "inherits: coding\nexecution_policy: {allow_shell: false}\n";
    world.link("harness.yaml", world.write("real.yaml", strict));
    world.set_mode("real.yaml", 0o664);
    world.write("AGENTS.md", "Ours");
    for command in ["init", "wizard", "import -o harness.yaml", "export -o harness.yaml"] {
        assert_has(harness(&world, command).failure(), "harness.yaml exists. Pass --force");
        assert_eq!(world.read("real.yaml"), strict);
    }
    let told = harness(&world, "init new --force").ok().stderr;
    assert_has(under(&told, "limits change"), "execution_policy.allow_shell: false -> true");
    assert_has(world.read("real.yaml"), "name: new");
    assert_eq!(world.mode("real.yaml") & 0o777, 0o664);
}

#[test]
fn a_spec_that_hides_the_teams_says_which_limits_go() {
    let world = World::new();
    world.write(
        "harness/team.yaml",
        "inherits: coding\nexecution_policy: {allowed_commands: [make]}",
    );
    let told = harness(&world, "init").ok().stderr;
    assert_has(&told, "Until now they ran harness/team.yaml");
    assert_has(under(&told, "limits change"), "- \"make\"");
}

#[test]
fn the_wizard_writes_its_answers_and_enter_takes_the_templates() {
    let world = World::new();
    let answers =
        "Shop: EU\r\nqwen-coding\nollama\ndevstral\ny\nNo\nno\ncareful\nprompt\nfix-and-verify\n";
    world.run_with_input(&["harness", "wizard"], answers).ok();
    let spec = in_force(&world);
    for (key, value) in [
        ("/name", json!("Shop: EU")),
        ("/model_policy/primary", json!("ollama/devstral")),
        ("/model_policy/fallbacks", json!([])),
        ("/model_policy/tool_call_format", json!("prompt")),
        ("/execution_policy/allow_write", json!(true)),
        ("/execution_policy/allow_shell", json!(false)),
        ("/execution_policy/approval_profile", json!("careful")),
        ("/workflow/mode", json!("chain")),
    ] {
        assert_eq!(spec.pointer(key), Some(&value));
    }
    let usual = ["harness", "init", "coding", "--wizard", "-o", "usual.yaml"];
    world.run_with_input(&usual, &"\n".repeat(10)).ok();
    assert_has(harness(&world, "diff coding usual.yaml").ok().stdout, "the same settings");
}

#[test]
fn a_wizard_that_is_cut_short_or_misread_writes_nothing() {
    let world = World::new();
    for (answers, cause) in
        [("a\n\n", "input ended"), ("a\n\nolama\n", "`ollama`"), ("\n\n\n\nmaybe\n", "yes or no")]
    {
        assert_has(world.run_with_input(&["harness", "wizard"], answers).failure(), cause);
        assert!(!world.exists("harness.yaml"));
    }
}

#[test]
fn a_runtime_that_cannot_keep_a_new_spec_says_which_line_to_delete() {
    let world = World::new();
    harness(&world, "init").ok();
    let report = |runtime: &str| harness(&world, &format!("doctor --runtime {runtime}")).stdout;
    let runtimes = ["codex-cli", "claude-agent-sdk"];
    for runtime in runtimes {
        assert_has(report(runtime), "delete the line `allow_network: false`");
    }
    let without = world.read("harness.yaml").replace("  allow_network: false\n", "");
    world.write("harness.yaml", without);
    for runtime in runtimes {
        assert_lacks(report(runtime), "allow_network");
    }
    assert_eq!(in_force(&world)["execution_policy"]["allow_network"], false);
}
