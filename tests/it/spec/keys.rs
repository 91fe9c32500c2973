//! Every key of the schema has a test of its effect, or is reported as having none.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::schema::{keys, setting, unusual};
use super::{effects, validated};
use crate::support::{World, assert_has};

/// A setting with no effect, often only for its value, and the key under which it is reported.
const IDLE: &[(&str, &str)] = &[
    ("version: 2", "version"),
    ("runtime: {backend: codegem}", "runtime.backend"),
    ("runtime: {fallbacks: [adk]}", "runtime.fallback_backends"),
    ("runtime: {config: {max_depth: 3}}", "runtime.config.max_depth"),
    (
        "runtime: {config: {mcp: {a: {url: u, sse_read_timeout: 9}}}}",
        "runtime.config.mcp_servers.a.sse_read_timeout",
    ),
    ("model_policy: {profile: own}", "model_policy.profile"),
    ("model_policy: {pack: own}", "model_policy.pack"),
    ("model_policy: {local_hardware: mlx}", "model_policy.local_hardware"),
    (
        "model_policy: {config: {session_history_limit: 9}}",
        "model_policy.config.session_history_limit",
    ),
    ("model_policy: {config: {tool_profile: safe}}", "model_policy.config.tool_profile"),
    ("execution_policy: {config: {airplane_mode: true}}", "execution_policy.config.airplane_mode"),
    (
        "execution_policy: {permission_rules: [{tool: web_search}]}",
        "execution_policy.permission_rules[0]",
    ),
    ("agents: [{id: a}, {id: b}]", "agents[1]"),
    ("agents: [{id: a, tools: [read, web_search]}]", "agents[0].tools"),
    ("agents: [{id: a, output_schema: {type: object}}]", "agents[0].output_schema"),
    ("agents: [{id: a, config: {provider: p}}]", "agents[0].config.provider"),
    ("workflow: {merge_strategy: vote}", "workflow.merge_strategy"),
    ("workflow: {config: {source: s}}", "workflow.config.source"),
    ("context: {roles_dir: r}", "context.roles_dir"),
    ("context: {prompt_persistence: off}", "context.prompt_persistence"),
    ("context: {compaction: {strategy: s}}", "context.compaction.strategy"),
    ("context: {memory: {strategy: s}}", "context.memory.strategy"),
    ("checks: {enabled: false, custom_steps: [{name: n, command: c}]}", "checks.custom_steps"),
    ("checks: {config: {a: 1}}", "checks.config.a"),
    ("hooks: {rules: [{point: stop, handler: 'a:b'}]}", "hooks.rules[0].handler"),
    ("observability: {run_store: sqlite}", "observability"),
    ("recursion: {max_budget: 8}", "recursion.max_budget"),
    ("recursion: {child_sandbox: none}", "recursion.child_sandbox"),
    ("recursion: {config: {a: 1}}", "recursion.config.a"),
    ("remote_harness: {enabled: true}", "remote_harness"),
    ("tool_discovery: {enabled: true}", "tool_discovery"),
    ("optimization: {enabled: true}", "optimization"),
    ("systemone: {enabled: true, mode: shadow}", "systemone"),
];

/// A file, a test in it, a section, and the keys of that section whose effect the test shows.
const ELSEWHERE: &str = "
spec/resolution a_child_merges_mappings_and_replaces_lists . inherits
spec/effects each_part_of_a_rule_narrows_it execution_policy.permission_rules[] tool argument pattern action
spec/effects a_check_and_a_hook_are_told_apart_by_name_and_checks_can_be_off checks enabled custom_steps[].name custom_steps[].command
spec/effects a_check_and_a_hook_are_told_apart_by_name_and_checks_can_be_off hooks.rules[] name
checks they_run_only_when_a_file_has_changed_by_any_means checks.custom_steps[] enabled
checks checks_that_still_fail_are_reported_and_fail_a_headless_run checks max_repairs fail_on_error
checks a_check_is_confined_and_timed_and_can_be_cancelled checks timeout_seconds custom_steps[].timeout
checks steps_and_tokens_end_the_turn_with_their_own_reasons budget max_steps max_tokens
checks cost_ends_the_turn_and_an_unknown_price_is_no_way_around_it budget max_cost_usd
checks time_stops_a_stream_or_a_command_and_the_session_goes_on budget max_seconds
checks each_kind_of_guidance_can_be_turned_off_and_time_only_reminds guidance environment_snapshot time_budget edit_nudge verify_before_finish
hooks every_point_gets_its_facts_in_order hooks.rules[] point command config
hooks a_guard_that_objects_breaks_or_hangs_denies hooks.rules[] timeout
hooks a_hook_cannot_say_yes_for_the_user_and_applies_only_to_the_tools_that_it_matches hooks enabled rules[].matcher
hooks a_hook_has_no_key_and_leaves_the_sandbox_only_if_it_says_so hooks.rules[] outside_sandbox
memory the_spec_moves_it_or_turns_it_off context.memory enabled file
interactive keys_pass_the_gate_like_a_command_and_the_tool_is_off_by_default execution_policy.config terminal
interactive its_code_can_ask_the_model_within_limits runtime.config subcall_max_calls subcall_max_concurrency max_output_chars
interactive code_that_hangs_or_exits_ends_the_interpreter_and_the_next_call_works runtime.config python_timeout
mcp/configuration a_server_gets_a_provider_key_only_where_its_entry_names_it runtime.config.mcp_servers.ID env cwd
mcp/configuration list_starts_nothing_and_doctor_says_what_works_and_why_not runtime.config.mcp_servers.ID command enabled
mcp/configuration the_three_files_add_up_and_a_later_layer_replaces_a_server runtime.config.mcp_servers.ID disabled
mcp/calls a_silent_call_times_out_and_is_cancelled_and_progress_keeps_one_alive runtime.config.mcp_servers.ID timeout
mcp/http a_server_gets_its_headers_and_its_session_and_no_provider_key runtime.config.mcp_servers.ID url headers
mcp/many a_tool_that_the_harness_leaves_out_is_neither_found_nor_called runtime.config.mcp_servers.ID tools
mcp/configuration other_programs_lists_of_a_servers_tools_hold runtime.config.mcp_servers.ID disabled_tools
connectors/terms a_peer_gets_the_variables_that_the_spec_names_and_no_other_key runtime.config command env key_env strip_env credentials
connectors/terms a_written_sandbox_goes_around_the_peer_which_keeps_its_writable_folders runtime.config writable
connectors/terms a_spec_names_an_agent_and_its_model runtime.config agent model
connectors/remote/credentials a_repository_s_address_gets_no_credential_of_the_user runtime.config url
workflows/modes a_chain_gives_each_agent_its_own_prompt_model_tools_and_skills agents[] role model skills
workflows/modes parallel_agents_run_so_many_at_once_and_cancel_reaches_them_all workflow mode parallelism
workflows/modes an_orchestrator_joins_the_answers_as_it_is_told workflow.config synthesis_prompt
workflows/modes a_router_picks_one_agent workflow.config route_to
workflows/modes every_preset_runs_its_own_agents workflow preset
workflows/modes a_failed_agent_ends_the_workflow_unless_the_spec_says_what_to_do workflow.config max_retries continue_on_error fallback_step_id fallback_prompt
workflows/modes a_failed_agent_ends_the_workflow_unless_the_spec_says_what_to_do workflow.config.failure_policy max_retries continue_on_error fallback_step_id fallback_prompt
workflows/delegation a_named_agent_asks_under_its_parents_session_and_plan_mode_binds_it agents[] id delegates_to
workflows/delegation agents_that_call_each_other_stop_at_the_deepest_level workflow max_task_depth
workflows/delegation recursion_sets_depth_model_and_rights recursion max_depth child_model write_policy
workflows/delegation recursion_bounds_how_many_run_and_for_how_long recursion max_children max_parallel max_wall_seconds
";

/// They are for the reader, so being kept is all their effect.
const LABELS: [&str; 3] =
    ["metadata", "runtime.config.mcp_servers.ID.name", "runtime.config.mcp_servers.ID.description"];

/// The keys of `ELSEWHERE`. Each test must exist, run by default, and name its keys.
fn tested_elsewhere() -> Vec<String> {
    let mut keys = Vec::new();
    for line in ELSEWHERE.trim().lines() {
        let words: Vec<_> = line.split(' ').collect();
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/it/{}.rs", words[0]));
        let code = std::fs::read_to_string(file).unwrap();
        let (_, test) = code.split_once(&format!("#[test]\nfn {}()", words[1])).expect(line);
        for key in &words[3..] {
            assert_has(test.split("\n}\n").next().unwrap(), key.rsplit('.').next().unwrap());
            keys.push(format!("{}.{key}", words[2]).trim_start_matches('.').to_owned());
        }
    }
    keys
}

#[test]
fn every_key_that_the_schema_says_acts_has_a_test_of_its_effect() {
    let acting = keys().into_iter().filter(|key| key.is_leaf && !key.is_idle);
    let acting: BTreeSet<_> = acting.map(|key| key.path).collect();
    let tested = effects::keys().chain(LABELS).map(String::from).chain(tested_elsewhere());
    let tested: BTreeSet<_> = tested.collect();
    assert_eq!(acting.difference(&tested).collect::<Vec<_>>(), [""; 0], "untested");
    assert_eq!(tested.difference(&acting).collect::<Vec<_>>(), [""; 0], "idle or unknown");
}

#[test]
fn every_other_key_is_reported_by_validate_and_a_label_is_kept() {
    let world = World::new();
    for key in keys().iter().filter(|key| key.is_leaf) {
        let is_label = LABELS.contains(&key.path.as_str());
        if !key.is_idle && !is_label {
            continue;
        }
        let value = unusual(&key.schema);
        world.write("h.json", setting(&key.path, value.clone()).to_string());
        let report = validated(&world, "h.json");
        assert_eq!(report["warnings"], json!([]));
        if is_label {
            let pointer = format!("/spec/{}", key.path.replace('.', "/"));
            assert_eq!(report.pointer(&pointer), Some(&value));
            continue;
        }
        let listed = report["not_acted_on"][0]["key"].as_str().expect(&key.path);
        let [listed, path] = [listed, &key.path].map(|it| it.replace("[0]", "[]") + ".");
        assert!(listed.starts_with(&path) || path.starts_with(&listed), "{listed} for {path}");
    }
}

/// A key that joins this list takes away something that the product promises.
#[test]
fn the_keys_with_no_effect_are_only_these() {
    let said = |key: &super::schema::Key| key.schema["description"].to_string();
    let idle = keys().into_iter().filter(|key| said(key).starts_with("\"Not acted on"));
    let known = "runtime.fallback_backends runtime.config.mcp_servers.ID.sse_read_timeout \
        model_policy.local_hardware agents[].output_schema agents[].config workflow.merge_strategy \
        context.roles_dir checks.config hooks.rules[].handler observability recursion.max_budget \
        recursion.child_sandbox recursion.config remote_harness tool_discovery optimization \
        systemone version";
    let idle: BTreeSet<_> = idle.map(|key| key.path).collect();
    assert_eq!(idle, known.split_whitespace().map(String::from).collect());
}

#[test]
fn a_key_with_no_effect_is_listed() {
    let mut world = World::new();
    for (yaml, key) in IDLE {
        world.pin_spec(yaml);
        let report = validated(&world, "../pinned.yaml");
        let listed = report["not_acted_on"].as_array().unwrap().iter().map(|it| &it["key"]);
        assert_eq!(listed.collect::<Vec<_>>(), [key], "{yaml}");
    }
    world.pin_spec("execution_policy: {config: {deny_pattern: [x]}}");
    for command in ["validate", "doctor", "explain"] {
        let line = "execution_policy.config.deny_pattern: nothing reads this key. Did you mean `deny_patterns`?";
        assert_has(world.run(&["harness", command]).ok().stdout, line);
    }
}
