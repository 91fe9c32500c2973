use std::path::Path;

use proptest::prelude::*;

use super::node::Node;
use super::*;

fn load(text: &str) -> Result<Loaded, SpecError> {
    let node = Node::parse(text, &Source::File(Path::new("/absent/h.yaml").into()))?;
    Loaded::from_node(node, Chooser::User, None)
}

fn coding(lines: &str) -> Spec {
    load(&format!("inherits: coding\n{lines}")).unwrap().spec
}

#[track_caller]
fn assert_fault(text: &str, expected: &str) {
    let fault = load(text).map(|loaded| loaded.spec.name).unwrap_err().to_string();
    assert!(fault.contains(expected), "{fault:?} lacks {expected:?}");
}

#[test]
fn every_template_loads_cleanly_and_all_of_it_has_effect() {
    for name in templates::names() {
        let loaded = templates::load(name).unwrap();
        assert_eq!(loaded.spec.name, name);
        let listed = templates::choices().find(|choice| choice.name == name).unwrap();
        assert_eq!(listed.description, loaded.spec.description);
        assert_eq!((loaded.warnings, loaded.spec.refusal()), (vec![], None), "{name}");
        assert_eq!(loaded.spec.not_acted_on(), [], "{name}");
    }
    assert_eq!(templates::load("Gemma4-No_Tool").unwrap().spec.name, "gemma4-no-tool");
}

#[test]
fn a_spec_with_no_parent_can_only_read() {
    let spec = load("name: bare").unwrap().spec;
    assert_eq!(
        spec.tools(),
        ["read_file", "grep", "glob", "list_directory", "todo_write", "skill", "agent"]
    );
    assert_eq!(spec.denial(Ability::Shell).unwrap(), "execution_policy.allow_shell: false");
}

#[test]
fn a_denial_names_the_key_that_caused_it() {
    for (lines, ability, key) in [
        ("flavor: no-tool", Ability::Read, "flavor: no_tool"),
        ("execution_policy: {sandbox: monty}", Ability::Write, "sandbox: read-only"),
        ("execution_policy: {sandbox: no_shell}", Ability::Shell, "sandbox: no-shell"),
        (
            "execution_policy: {blocked_categories: [filesystem]}",
            Ability::Write,
            "categories: filesystem",
        ),
        ("execution_policy: {blocked_categories: [tools]}", Ability::Shell, "categories: tools"),
    ] {
        assert!(coding(lines).denial(ability).unwrap().ends_with(key), "{lines}");
    }
}

#[test]
fn scalars_are_read_as_their_key_needs_them() {
    let spec = coding(
        "description: 語 no\nexecution_policy: {allow_shell: No, allow_network: ON, allow_write: 'false'}\n\
         model_policy: {primary: 4.10, reasoning: off, context_window: 32_768, temperature: 1}\n\
         runtime: {config: {mcp: {a: {command: y, args: [3.10, 007, true], env: {A: yes, 1: 8080}}}}}",
    );
    let policy = &spec.execution_policy;
    assert_eq!(
        (policy.allow_shell, policy.allow_network, policy.allow_write),
        (false, true, false)
    );
    assert_eq!(spec.model_policy.primary.as_deref(), Some("4.10"));
    let settings = spec.model_settings("m");
    assert_eq!(settings.reasoning, Some(Reasoning::Off));
    assert_eq!((settings.context_window, settings.temperature), (Some(32_768), Some(1.0)));
    let server = &spec.mcp_servers()["a"];
    assert_eq!(server.args, ["3.10", "007", "true"]);
    assert_eq!((server.env["A"].as_str(), server.env["1"].as_str()), ("yes", "8080"));
}

#[test]
fn anchors_merge_keys_and_the_wrapper_work() {
    let loaded = load(
        "base: &base {allow_write: true, allow_shell: true}\n\
         harness:\n  name: wrapped\n  execution_policy:\n    allow_shell: false\n    <<: *base\n",
    );
    let Loaded { spec, warnings, .. } = loaded.unwrap();
    assert!(spec.allows(Ability::Write) && !spec.allows(Ability::Shell));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn faults_give_their_line_and_cause() {
    for (lines, expected) in [
        (
            "execution_policy:\n  allow_shel: false",
            "h.yaml:3: unknown key `execution_policy.allow_shel`. Did you mean `allow_shell`",
        ),
        (
            "execution_policy:\n  sandbox: dokcer",
            ":3: execution_policy.sandbox: `dokcer` is not one of local, docker",
        ),
        (
            "execution_policy:\n  allow_write: maybe",
            ":3: execution_policy.allow_write: expected true or false, found `maybe`",
        ),
        ("execution_policy:\n  allow_write:", ":3: `execution_policy.allow_write` has no value"),
        (
            "execution_policy:\n  blocked_categories:\n  - shell\n  - netwrk",
            ":5: execution_policy.blocked_categories[1]: `netwrk`",
        ),
        (
            "execution_policy:\n  permission_rules:\n  - {tool: bash, acton: deny}",
            ":4: unknown key `execution_policy.permission_rules[0].acton`",
        ),
        (
            "execution_policy:\n  permission_rules:\n  -\n",
            "permission_rules[0]: expected `key: value` lines, found nothing",
        ),
        (
            "execution_policy:\n  allowed_commands: ['']",
            ":3: execution_policy.allowed_commands: an empty prefix",
        ),
        (
            "execution_policy:\n  config:\n    deny_patterns: ['bash:(']",
            ":4: execution_policy.config.deny_patterns: `bash:(` is no regular expression: unclosed group",
        ),
        (
            "execution_policy:\n  permission_rules:\n  - {tool: batch}\n  - {tool: bahs, action: deny}",
            ":5: execution_policy.permission_rules: `bahs` is unknown. Did you mean `bash`?",
        ),
        (
            "execution_policy:\n  permission_rules:\n  - {tool: Bash, argument: comand}",
            ":4: execution_policy.permission_rules: `comand` is unknown. Did you mean `command`?",
        ),
        (
            "execution_policy: {allow_shell: no}\nexecution_policy: {}",
            ":2: `execution_policy` is set again",
        ),
        (
            "execution_polcy:\n  allow_shell: false",
            ":2: unknown key `execution_polcy`. Did you mean `execution_policy`",
        ),
        (
            "execution_policy:\nallow_shell: false",
            ":3: `allow_shell` belongs under `execution_policy`",
        ),
        ("context:\n  execution_policy: {}", ":3: `execution_policy` belongs at the top level"),
        ("agents: coder", ":2: agents: expected a list, found `coder`"),
        ("agents:\n- role: x", ":3: agents: each agent needs an `id`"),
        ("workflow:\n  preset: nope", ":3: workflow.preset: `nope` is not one of"),
        (
            "model_policy:\n  config:\n    max_iterations: -1",
            ":4: model_policy.config.max_iterations: expected a whole number",
        ),
        ("model_policy:\n  temperature: .nan", "h.yaml:3: "),
        ("name: a\n---\nname: b", "h.yaml:"),
        ("name: [a\n", "h.yaml:"),
    ] {
        assert_fault(&format!("inherits: coding\n{lines}"), expected);
    }
    assert_fault(
        "inherits: codng",
        ":1: inherits: `codng` is neither a file nor a template. Did you mean `coding`",
    );
    assert_fault("flavor: coding", "a spec needs a name");
    assert_fault("- a", "a spec is `key: value` lines");
}

#[test]
fn unknown_and_repeated_keys_warn_but_free_form_maps_do_not() {
    let loaded = load(
        "name: a\nname: b\nmodel_policy:\n  primry: x\n  config: {own: 1}\nmetadata: {k: [1]}",
    )
    .unwrap();
    assert_eq!(loaded.spec.name, "b");
    assert_eq!(
        loaded.warnings,
        [
            "/absent/h.yaml:1: `name` is set again further down, which wins",
            "/absent/h.yaml:4: unknown key `model_policy.primry`. Did you mean `primary`?"
        ]
    );
    assert_eq!(loaded.spec.not_acted_on()[0].key, "model_policy.config.own");
}

#[test]
fn model_settings_are_layered() {
    let temperature = |lines: &str, model: &str| coding(lines).model_settings(model).temperature;
    assert_eq!(temperature("", "claude"), None);
    assert_eq!(temperature("flavor: no_tool", "claude"), Some(0.2));
    assert_eq!(temperature("flavor: no_tool", "Qwen3-Coder:30b"), Some(0.1));
    assert_eq!(temperature("model_policy: {pack: devstral}", "qwen3"), Some(0.15));
    assert_eq!(temperature("model_policy: {pack: devstral, temperature: 0.5}", ""), Some(0.5));
    assert_eq!(
        temperature("model_policy: {temperature: 0.5, config: {temperature: 0}}", ""),
        Some(0.0)
    );
    let limits = "model_policy: {config: {max_iterations: 9}}\nagents: [{id: a, max_iterations: ";
    assert_eq!(coding(&format!("{limits}4}}]")).max_iterations(), Some(4));
    assert_eq!(coding(&format!("{limits}0}}]")).max_iterations(), Some(9));
}

#[test]
fn an_agents_list_of_tools_limits_built_in_and_mcp_tools() {
    let spec = coding(
        "agents: [{id: a, tools: [read, patch, repo_search, gerp, mcp_docs_find, wiki, mcp__db__get, mcp__git]}]\n\
         runtime: {config: {mcp_servers: {own: {command: x}}}}",
    );
    assert_eq!(spec.tools(), ["read_file", "edit_file", "grep"]);
    assert!(spec.not_acted_on()[0].reason.contains("`gerp`. Did you mean `grep`"));
    for (server, tool, offered) in [
        ("docs", "find", true),
        ("docs", "drop", false),
        ("wiki", "x", true),
        ("db", "get", true),
        ("db", "put", false),
        ("git", "x", true),
        ("own", "x", true),
        ("other", "x", false),
    ] {
        assert_eq!(spec.offers_mcp_tool(server, tool), offered, "{server} {tool}");
    }
    assert!(coding("").offers_mcp_tool("other", "x"));
    assert!(!coding("flavor: no_tool").uses_mcp_server("other"));
}

#[test]
fn a_spec_refuses_to_run_without_a_part_that_restricts_it() {
    for (lines, key) in [
        ("runtime: {backend: codegem}", "runtime.backend"),
        ("execution_policy: {sandbox: e2b}", "execution_policy.sandbox"),
        ("hooks: {rules: [{point: before_tool_call, target: 'a:b'}]}", "hooks.rules"),
        ("systemone: {enabled: true}", "systemone.enabled"),
        ("remote_harness: {enabled: true}", "remote_harness.enabled"),
    ] {
        assert!(coding(lines).refusal().unwrap().contains(key), "{lines}");
    }
    let watcher = coding("hooks: {rules: [{point: stop, handler: 'a:b'}]}");
    assert_eq!(
        (watcher.refusal(), watcher.not_acted_on()[0].key.as_str()),
        (None, "hooks.rules[0].handler")
    );
}

const PIECES: &[&str] = &[
    "\n",
    "\n  ",
    "\n- ",
    ": ",
    "inherits",
    "coding",
    "name",
    "harness",
    "execution_policy",
    "agents",
    "allow_shell",
    "config",
    "no",
    "~",
    "[",
    "]",
    "{",
    "}",
    ", ",
    "&a ",
    "*a",
    "<<",
    "\"",
    "語",
    "1e999",
    "0x1F",
    "!!binary ",
    "? ",
    "|",
    "---",
    "#",
];

proptest! {
    #![proptest_config(crate::property::config())]

    #[test]
    fn any_text_loads_or_fails_at_one_of_its_lines(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24),
    ) {
        let text = pieces.concat();
        match load(&text) {
            Ok(loaded) => prop_assert!(!loaded.spec.name.is_empty()),
            Err(SpecError::At { place, .. }) => {
                prop_assert!((1..=text.lines().count() as u64 + 1).contains(&place.line));
            }
            Err(other) => prop_assert!(false, "no line: {other}"),
        }
    }

    #[test]
    fn a_spec_written_as_yaml_loads_as_itself(
        template in prop::sample::select(templates::names().collect::<Vec<_>>()),
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..5),
        any in "(?s).{0,6}",
    ) {
        for text in [pieces.concat(), any] {
            let mut spec = templates::load(template).unwrap().spec;
            spec.description.clone_from(&text);
            spec.metadata.insert(text.clone(), serde_json::json!([{"a": text}, text]));
            spec.agents = vec![Agent { id: "a".into(), role: text.clone(), ..Agent::default() }];
            let rule = PermissionRule { pattern: text, ..PermissionRule::default() };
            spec.execution_policy.permission_rules = vec![rule];
            for value in [spec.standalone(), spec.resolved()] {
                let written = yaml(&value).unwrap();
                prop_assert!(!written.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
                let loaded = load(&written).map_err(|error| error.to_string());
                prop_assert!(loaded.is_ok_and(|it| it.spec == spec), "{}", written);
            }
        }
    }

    #[test]
    fn a_spec_printed_as_json_loads_as_itself(
        template in prop::sample::select(templates::names().collect::<Vec<_>>()),
        text in "\\PC{0,12}",
    ) {
        let mut spec = templates::load(template).unwrap().spec;
        spec.description = text;
        let loaded = load(&serde_json::to_string(&spec).unwrap()).unwrap();
        prop_assert_eq!((loaded.spec, loaded.warnings), (spec, vec![]));
    }
}
