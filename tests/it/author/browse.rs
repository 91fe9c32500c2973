use serde_json::json;

use super::{harness, in_force};
use crate::support::{Reply, World, assert_has, assert_lacks};

#[test]
fn list_has_every_harness_once_marks_the_current_and_names_a_broken_one() {
    let world = World::new();
    world.write("harness.yaml", "name: shop\ninherits: coding");
    world.write("harnesses/far.yaml", "name: far\nruntime: {backend: codegem}");
    world.write("harnesses/bad.yaml", "name: bad\nflavor: spicy");
    world.write("../home/.superqode/harnesses/mine.yaml", "name: mine");
    harness(&world, "use shop").ok();
    let ran = harness(&world, "list --json").ok();
    let listed = ran.json().as_array().unwrap().clone();
    let names: Vec<_> = listed.iter().map(|it| &it["name"]).take(4).collect();
    assert_eq!(names, ["shop", "far", "mine", "coding"]);
    assert_eq!(listed.iter().filter(|it| it["current"] == true).collect::<Vec<_>>(), [&listed[0]]);
    assert_has(&listed[1]["refusal"], "codegem");
    assert_has(ran.stderr, "bad.yaml:2: flavor");
    assert_has(harness(&world, "list").ok().stdout, "*  shop");
    assert_eq!(
        harness(&world, "current").ok().stdout,
        "shop (coding, builtin), from harness.yaml\n"
    );
}

#[test]
fn use_changes_what_a_session_runs() {
    let mut world = World::new();
    world.write("harness.yaml", "name: shop\ninherits: coding");
    world.write("odd: #1.yaml", "name: odd\ninherits: coding");
    world.write("../home/.superqode/harnesses/mine.yaml", "name: mine");
    world.model.otherwise(|_| Reply::text("Ok."));
    for (reference, name) in
        [("pi", "pipy"), ("odd: #1.yaml", "odd"), ("shop", "shop"), ("MINE", "mine")]
    {
        world.run(&["harness", "use", reference]).ok();
        assert_eq!(world.run(&["--json", "-p", "Hi"]).ok().json()["harness"], name);
    }
    let saved = "superqode:\n  harness: ~/.superqode/harnesses/mine.yaml\n";
    assert_eq!(world.read("superqode.yaml"), saved);
    assert_has(harness(&world, "use shpo").failure(), "Did you mean `shop`");
    assert_eq!(world.read("superqode.yaml"), saved);
    world.set("SUPERQODE_HARNESS", "no-tool");
    assert_has(harness(&world, "use core").ok().stderr, "SUPERQODE_HARNESS comes first");
}

#[test]
fn use_keeps_the_rest_of_a_hand_written_file_and_its_link() {
    let world = World::new();
    world.link("superqode.yml", world.write("../dotfiles/config.yaml", ""));
    world.set_mode("../dotfiles/config.yaml", 0o640);
    for (before, after) in [
        ("# Ours\nother: 1", "# Ours\nother: 1\nsuperqode:\n  harness: core\n"),
        (
            "superqode:\n    harness: 'a b' # why\nb: 1\n",
            "superqode:\n    harness: core # why\nb: 1\n",
        ),
        ("superqode: # ours\n    a: 1.10\n", "superqode: # ours\n    harness: core\n    a: 1.10\n"),
        ("superqode:", "superqode:\n  harness: core\n"),
        ("superqode:\n  harness: # later\n", "superqode:\n  harness: core # later\n"),
        ("superqode: {a: 1, harness: x}\n", "superqode: {a: 1, harness: core}\n"),
        ("superqode: {a: 1}\n", "superqode: {harness: core, a: 1}\n"),
        (
            "a:\n  harness: x\nsuperqode:\n  harness: y\n",
            "a:\n  harness: x\nsuperqode:\n  harness: core\n",
        ),
    ] {
        let saved = |text: &str| -> [Vec<u8>; 3] {
            let windows = format!("\u{feff}# Top\n{text}").replace('\n', "\r\n");
            let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            [text.into(), windows.into(), wide]
        };
        for (before, after) in saved(before).into_iter().zip(saved(after)) {
            world.write("superqode.yml", before);
            harness(&world, "use core").ok();
            let now = world.bytes("../dotfiles/config.yaml");
            assert!(now == after, "{:?}", String::from_utf8_lossy(&now));
        }
    }
    assert!(world.path("superqode.yml").is_symlink() && !world.exists("superqode.yaml"));
    assert_eq!(world.mode("../dotfiles/config.yaml") & 0o777, 0o640);
    for text in ["a: [1\n", "- a\n", "superqode: word\n", "a: &a {harness: x}\nsuperqode: *a\n"] {
        world.write("superqode.yml", text);
        assert_has(harness(&world, "use core").failure(), "superqode.yml:");
        assert_eq!(world.read("superqode.yml"), text);
    }
}

#[test]
fn show_prints_a_spec_that_needs_no_parent_and_cannot_act_on_the_terminal() {
    let world = World::new();
    world.write("base.yaml", "inherits: core\nexecution_policy: {allow_shell: no}");
    world.write(
        "harness.yaml",
        "extends: base.yaml\ndescription: \"\\e[2J\"\nworkflow: {preset: parallel-review}",
    );
    let (shown, spec) = (harness(&world, "show").ok().stdout, in_force(&world));
    assert_has(
        &shown,
        "# From harness.yaml, which inherits base.yaml, which inherits template:core",
    );
    ["allow_shell: false", "mode: orchestrator", "id: architecture", "command_timeout: 120"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert_lacks(&shown, "\x1b");
    world.write("base.yaml", "broken: [");
    world.write("harness.yaml", shown);
    assert_eq!(in_force(&world), spec);
}

#[test]
fn diff_compares_meaning_and_names_what_is_looser() {
    let world = World::new();
    let agents =
        |line: &str| format!("agents: [{{id: a, system_prompt: \"One\\n{line}\\nThree\"}}]");
    world.write("harness.yaml", format!("inherits: coding\n{}", agents("Two")));
    let same =
        format!("extends: coding\nexecution_policy: {{approval_profile: ASK}}\n{}", agents("Two"));
    world.write("same.yaml", same);
    assert_has(harness(&world, "diff same.yaml").ok().stdout, "have the same settings");
    let more =
        "execution_policy: {allow_network: yes, allowed_commands: [make]}\nbudget: {max_steps: 9}";
    world.write("new.yaml", format!("inherits: coding\n{more}\n{}", agents("2")));
    let text = harness(&world, "diff harness.yaml new.yaml").ok().stdout;
    for part in [
        "execution_policy.allow_network: false -> true\n",
        "execution_policy.allowed_commands:\n  + \"make\"\n",
        "agents[a].system_prompt:\n  - Two\n  + 2\n",
        "budget.max_steps: unset -> 9\n",
        "beyond the defaults:\n  - Let commands reach the network",
    ] {
        assert_has(&text, part);
    }
    let back = harness(&world, "diff new.yaml harness.yaml --json").ok().json();
    assert_eq!(
        (back["changes"].as_array().unwrap().len(), &back["beyond_defaults"]),
        (4, &json!([]))
    );
}

#[test]
fn an_external_harness_with_no_file_is_not_said_to_be_a_template() {
    let world = World::new();
    harness(&world, "use acp:opencode").ok();
    assert_has(world.read("superqode.yaml"), "acp:opencode");
    assert_eq!(harness(&world, "current --json").ok().json()["source"], "the acp runtime");
}
