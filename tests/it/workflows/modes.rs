use serde_json::json;

use super::{act, role, roles, team, write};
use crate::support::{Latch, Reply, World, assert_has, assert_lacks};

const THREE: &str = "[{id: a, role: A}, {id: b, role: B}, {id: c, role: C}]";

#[test]
fn a_chain_gives_each_agent_its_own_prompt_model_tools_and_skills() {
    let first =
        "{id: a, role: A, system_prompt: OWN, model: small, tools: [read, skill], skills: [one]}";
    let world = team("{mode: chain}", &format!("[{first}, {{id: b, role: B}}]"));
    world.write(".agents/skills/one.md", "First skill");
    world.write(".agents/skills/two.md", "Second skill");
    act(&world, |role| Some(write(role, "x")));
    let turn = world.session().prompt("The task");
    assert_eq!(turn.text(), "Report of A.Report of B.");
    assert!(!world.exists("A") && world.exists("B"));

    let [a, _, b, _] = &world.model.requests()[..] else { panic!() };
    assert_eq!((&a.body["model"], &b.body["model"]), (&json!("small"), &json!("scripted")));
    assert_eq!(a.tool_names(), ["read_file", "skill"]);
    assert_lacks(&a.raw, "Second skill");
    assert_has(a.system(), "OWN");
    assert_lacks(b.system(), "OWN");
    ["The task", "Report of A.", "Second skill"].iter().for_each(|it| assert_has(&b.raw, it));

    let plans = turn.updates("plan");
    let states = |n: usize| [0, 1].map(|step| plans[n]["entries"][step]["status"].clone());
    assert_eq!(
        (states(0), states(3)),
        ([json!("in_progress"), json!("pending")], [json!("completed"), json!("completed")])
    );
    assert_eq!(turn.tools()[0]["title"], "Agent a");
}

#[test]
fn no_agent_has_more_rights_than_the_spec() {
    let agents = "agents: [{id: a, role: A, tools: [write_file, bash]}, {id: b, role: B}]";
    for mode in ["chain", "parallel"] {
        let policy = "execution_policy: {allow_write: false, approval_profile: yolo}";
        let world = World::with_spec(&format!("{policy}\nworkflow: {{mode: {mode}}}\n{agents}"));
        act(&world, |role| Some(if role == "A" { write("x", "") } else { Reply::bash("touch x") }));
        assert_has(world.session().prompt("Go").shown(), "allow_write: false");
        assert!(!world.exists("x"));
    }
}

#[test]
fn parallel_agents_run_so_many_at_once_and_cancel_reaches_them_all() {
    let world = team("{mode: parallel, parallelism: 2}", &THREE.replace('}', ", tools: [read]}"));
    world.model.script([Reply::partial("Hm").stall(), Reply::partial("Hm").stall()]);
    let mut acp = world.session();
    let prompt = acp.start_prompt("First");
    world.model.wait_for_requests(2);
    acp.cancel();
    let cancelled = acp.finish(prompt);
    assert_eq!((cancelled.stop(), world.model.requests().len()), ("cancelled", 2));
    assert!(cancelled.tools().iter().all(|tool| tool["status"] == "failed"));

    act(&world, |_| None);
    let turn = acp.prompt("Second");
    assert_eq!(
        turn.text().trim(),
        "## a\n\nReport of A.\n\n## b\n\nReport of B.\n\n## c\n\nReport of C."
    );
    assert_eq!(turn.result()["usage"]["totalTokens"], 330);
    let last = world.model.last_request().raw;
    assert_has(&last, "User: First");
    assert_lacks(&last, "Report of");
}

#[test]
fn an_orchestrator_joins_the_answers_as_it_is_told() {
    let world = team("{mode: orchestrator, config: {synthesis_prompt: Rank them}}", THREE);
    act(&world, |_| None);
    assert_eq!(world.run(&["-p", "Go"]).ok().stdout, "Report of .\n");
    assert_eq!(roles(&world), ["A", "B", "C", ""]);
    ["Report of A.", "Report of C.", "Rank them"]
        .iter()
        .for_each(|it| assert_has(world.model.last_request().raw, it));
}

#[test]
fn steering_reaches_each_parallel_agent_that_has_not_finished_once() {
    let world = team("{mode: parallel, parallelism: 2}", &THREE.replace('}', ", tools: [read]}"));
    let latch = Latch::default();
    world.model.script([Reply::text("Hm").after(&latch), Reply::text("Hm").after(&latch)]);
    act(&world, |_| None);
    let mut acp = world.session();
    let first = acp.start_prompt("Begin");
    world.model.wait_for_requests(2);
    let second = acp.start_prompt("Spare the plums");
    // Requests are read in order, so the steering is queued once this one is answered.
    acp.request("session/list", json!({})).result();
    latch.open();
    let text = acp.finish(first).text();
    for answer in ["Hm\n\nReport of A.", "Hm\n\nReport of B.", "Report of C."] {
        assert_has(&text, answer);
    }
    assert_eq!(text.matches("Hm").count(), 2);
    assert_eq!(acp.finish(second).stop(), "end_turn");
    let mut steered = roles(&world).split_off(2);
    steered.sort();
    assert_eq!(steered, ["A", "B", "C"]);
    for request in &world.model.requests()[2..] {
        let count = |text| request.raw.matches(text).count();
        assert_eq!((count("Begin"), count("Spare the plums")), (1, 1));
    }
    assert_eq!(world.log(&acp.session).matches("run.started").count(), 1);
}

#[test]
fn a_router_picks_one_agent() {
    for (answer, picked) in [("I pick `c`.", "C"), ("2", "B"), ("No idea", "A")] {
        let world = team("{mode: router}", THREE);
        world.model.script([Reply::text(answer)]);
        act(&world, |_| None);
        assert_eq!(world.session().prompt("Go").text(), format!("Report of {picked}."));
        assert!(world.model.requests()[0].tool_names().is_empty());
    }
    let world = team("{mode: router, config: {route_to: b}}", THREE);
    act(&world, |_| None);
    world.session().prompt("Go").stop();
    assert_eq!(roles(&world), ["B"]);
}

#[test]
fn an_evaluation_passes_the_work_or_has_it_improved_once() {
    for (verdict, answer) in
        [("PASS", "Report of A."), ("Not acceptable: no tests", "Report of C.")]
    {
        let world = team("{mode: evaluator-optimizer}", THREE);
        act(&world, move |role| (role == "B").then(|| Reply::text(verdict)));
        assert_eq!(world.run(&["-p", "Go"]).ok().stdout.trim(), answer);
        assert_has(&world.model.requests()[1].raw, "Report of A.");
        assert_eq!(world.model.last_request().raw.contains("no tests"), verdict != "PASS");
    }
}

#[test]
fn every_preset_runs_its_own_agents() {
    for (preset, requests) in [
        ("single", 1),
        ("plan-implement-review", 3),
        ("fix-and-verify", 3),
        ("release-check", 3),
        ("parallel-review", 4),
        ("security-review", 4),
        ("router", 2),
        ("evaluator-optimizer", 3),
    ] {
        let world = World::with_spec(&format!("workflow: {{preset: {preset}}}"));
        world.model.otherwise(|_| Reply::text("Words."));
        assert_eq!(world.session().prompt("Go").stop(), "end_turn");
        assert_eq!(world.model.requests().len(), requests, "{preset}");
    }
}

#[test]
fn a_failed_agent_ends_the_workflow_unless_the_spec_says_what_to_do() {
    for (keys, ran, ends_well) in [
        ("", "A", false),
        ("max_retries: 2", "AAA", false),
        ("continue_on_error: true", "ABC", true),
        ("fallback_step_id: c", "ACBC", true),
        ("fallback_prompt: Gently", "AABC", true),
    ] {
        for config in [format!("{{{keys}}}"), format!("{{failure_policy: {{{keys}}}}}")] {
            let world = team(&format!("{{mode: chain, config: {config}}}"), THREE);
            world.model.otherwise(|request| {
                match role(request) == "A" && !request.raw.contains("Gently") {
                    true => Reply::error(400, "broken"),
                    false => Reply::text("Words."),
                }
            });
            assert_eq!(world.run(&["-p", "Go"]).code == Some(0), ends_well, "{config}");
            assert_eq!(roles(&world).concat(), ran);
        }
    }
}

#[test]
fn the_budget_covers_all_agents_and_failed_checks_go_to_one_that_can_edit() {
    let world = World::with_spec(&format!(
        "workflow: {{mode: parallel}}\nagents: {THREE}\nbudget: {{max_steps: 2}}"
    ));
    act(&world, |_| None);
    assert_eq!(world.session().prompt("Go").stop(), "max_turn_requests");
    assert_eq!(roles(&world), ["A", "B"]);

    let checks = "checks: {max_repairs: 1, custom_steps: [{name: n, command: 'false'}]}";
    let world = team(
        &format!("{{mode: chain}}\n{checks}"),
        "[{id: a, role: A}, {id: b, role: B, tools: [read]}]",
    );
    world.model.script([write("x", "")]);
    act(&world, |_| None);
    assert_has(world.session().prompt("Go").text(), "still fail");
    assert_eq!(roles(&world).concat(), "AABA");
}

#[test]
fn a_lone_agents_model_ranks_with_the_specs() {
    let mut world =
        team("{}\nmodel_policy: {primary: openai-compatible/policy}", "[{id: a, model: own}]");
    act(&world, |_| None);
    world.run(&["-p", "Go"]).ok();
    world.unset("SUPERQODE_ACP_MODEL");
    world.run(&["-p", "Go"]).ok();
    let models: Vec<_> = world.model.requests().iter().map(|it| it.body["model"].clone()).collect();
    assert_eq!(models, ["scripted", "own"]);
}

#[test]
fn a_team_that_names_nobody_is_refused() {
    for (workflow, agents, cause) in [
        ("{}", "[{id: a}, {id: a}]", "same `id`"),
        ("{}", "[{id: a, delegates_to: [b]}]", "delegates_to"),
        ("{config: {route_to: b}}", "[{id: a}]", "route_to"),
        ("{}\nbudget: {max_steps: 0}", "[{id: a}]", "more than 0"),
    ] {
        assert_has(team(workflow, agents).run(&["harness", "validate"]).failure(), cause);
    }
}
