//! A session that outlasts its context window.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Latch, Reply, Request, World, assert_has, assert_lacks};

const TASK: &str = "Port the parser, and keep the API";

fn world(window: u32) -> World {
    World::with_spec(&format!("model_policy: {{context_window: {window}}}"))
}

fn is_summary(request: &Request) -> bool {
    request.system().starts_with("You summarise")
}

fn overflow(status: u16) -> Reply {
    let error = json!({"code": status, "message": "Context size has been exceeded."});
    Reply::json(status, json!({"error": error}))
}

#[track_caller]
fn assert_calls_and_results_pair_up(request: &Request) {
    let mut open = Vec::new();
    for message in request.messages() {
        if message["role"] == "tool" {
            assert_eq!(message["tool_call_id"], open.remove(0));
        } else {
            assert!(open.is_empty(), "{open:?} have no result");
            let calls = message["tool_calls"].as_array().into_iter().flatten();
            open.extend(calls.map(|call| call["id"].clone()));
        }
    }
    assert!(open.is_empty());
}

/// A model that plans, then reads `steps` files. It counts honestly, and refuses what is too long.
fn work(world: &World, window: u64, steps: usize) {
    for n in 1..=steps {
        world.write(format!("{n}.txt"), "some line of text\n".repeat(200) + &format!("end-{n}."));
    }
    let step = AtomicUsize::new(0);
    world.model.otherwise(move |request| {
        let tokens = request.raw.len() as u64 / 4;
        let call = |tool, arguments: serde_json::Value| {
            let words = json!({"content": "Thinking aloud. ".repeat(20)});
            let call = Reply::call_delta(0, tool, &arguments.to_string());
            Reply::counted([words, call], "tool_calls", tokens)
        };
        if tokens > window {
            return overflow(400);
        } else if is_summary(request) {
            return Reply::text("NOTES");
        }
        match step.fetch_add(1, Ordering::Relaxed) {
            0 => {
                call("todo_write", json!({"todos": [{"content": "Read all", "status": "pending"}]}))
            }
            n if n <= steps => call("read_file", json!({"path": format!("{n}.txt")})),
            _ => Reply::counted([json!({"content": "Finished."})], "stop", tokens),
        }
    });
}

#[test]
fn a_long_turn_is_pruned_then_summarised_before_the_window_fills() {
    let world = world(8000);
    work(&world, 8000, 60);
    let mut acp = world.session();
    let turn = acp.prompt(TASK);
    assert!(turn.text().ends_with("Finished."));
    let fills = turn.updates("usage_update");
    assert!(fills.iter().all(|it| it["size"] == 8000 && it["used"].as_u64() < Some(8000)));

    let (summaries, steps): (Vec<_>, Vec<_>) =
        world.model.requests().into_iter().partition(is_summary);
    assert_eq!(steps.len(), 62, "no request was refused");
    assert!(!summaries.is_empty());
    for request in &steps {
        assert_calls_and_results_pair_up(request);
        assert_has(&request.raw, TASK);
    }
    steps[1..].iter().for_each(|request| assert_has(&request.raw, "Read all"));
    let first = |mark: &str| steps.iter().position(|request| request.raw.contains(mark)).unwrap();
    assert!(first("removed to save context") < first("NOTES"));

    let log = world.log(&acp.session);
    (1..=60).for_each(|n| assert_has(&log, &format!("end-{n}.")));
    let breaks =
        steps.windows(2).filter(|pair| !pair[1].messages().starts_with(pair[0].messages()));
    assert_eq!(breaks.count(), log.matches(r#""type":"context.compacted""#).count());

    acp.close();
    let mut later = world.session();
    later.load(&acp.session).result();
    world.model.script([Reply::text("Again.")]);
    later.prompt("Go").stop();
    let after_load = world.model.last_request();
    assert!(after_load.messages().starts_with(steps.last().unwrap().messages()));
}

#[test]
fn a_window_that_is_smaller_than_anyone_said_is_found_by_refusals() {
    let world = World::new();
    work(&world, 8000, 30);
    assert!(world.session().prompt(TASK).text().ends_with("Finished."));
    assert_has(world.model.last_request().raw, TASK);
}

#[test]
fn an_overflow_is_compacted_whatever_its_status_and_a_named_window_is_kept() {
    let error = json!({"code": 400, "type": "exceed_context_size_error", "n_ctx": 8192,
        "message": "request (9000 tokens) exceeds the available context size (8192 tokens)"});
    for (refusal, window) in
        [(Reply::json(400, json!({"error": error})), 8192), (overflow(500), 50_000)]
    {
        let world = world(50_000);
        let long = Reply::counted([json!({"content": "long answer ".repeat(2000)})], "stop", 3000);
        world.model.script([long, refusal, Reply::text("NOTES"), Reply::text("Fits.")]);
        let mut acp = world.session();
        acp.prompt(TASK).stop();
        let turn = acp.prompt("Next");
        assert_eq!(turn.text(), "Fits.");
        assert_eq!(turn.updates("usage_update").last().unwrap()["size"], window);
        let request = world.model.last_request();
        assert_lacks(&request.raw, "long answer");
        [TASK, "NOTES", "Next"].iter().for_each(|it| assert_has(&request.raw, it));
    }
}

#[test]
fn empty_answers_near_the_window_lead_to_compaction() {
    let world = world(10_000);
    world.model.script([Reply::counted([json!({"content": "word ".repeat(4000)})], "stop", 7000)]);
    world.model.otherwise(|request| match request {
        _ if is_summary(request) => Reply::text("NOTES"),
        _ if request.raw.contains("NOTES") => Reply::text("Fits."),
        _ => Reply::deltas([], "stop"),
    });
    let mut acp = world.session();
    acp.prompt(TASK).stop();
    assert!(acp.prompt("Next").text().ends_with("Fits."));
}

#[test]
fn what_no_compaction_can_fit_is_named_after_a_bounded_number_of_tries() {
    for (prompt, named) in
        [("Hi".into(), "tool definitions"), ("word ".repeat(9000), "newest message")]
    {
        let world = world(1000);
        world.model.otherwise(|_| overflow(400));
        assert_has(world.session().prompt(&prompt).error().1, named);
        assert!(world.model.requests().len() <= 8);
    }
}

#[test]
fn a_prompt_that_was_too_large_does_not_block_the_session() {
    let world = world(8000);
    world.model.otherwise(|request| match request.raw.len() / 4 {
        8000.. => overflow(400),
        _ => Reply::text("Fits."),
    });
    let mut acp = world.session();
    acp.prompt(&"word ".repeat(20_000)).error();
    assert!(acp.prompt("Shorter").text().ends_with("Fits."));
}

#[test]
fn a_message_that_arrives_during_a_summary_is_in_the_next_request() {
    let (world, sent) = (world(8000), Latch::default());
    let long = Reply::counted([json!({"content": "word ".repeat(4000)})], "stop", 7000);
    world.model.script([long, Reply::text("NOTES").after(&sent), Reply::text("Both.")]);
    let mut acp = world.session();
    acp.prompt(TASK).stop();
    let first = acp.start_prompt("Next");
    world.model.wait_for_requests(2);
    let second = acp.start_prompt("And the docs");
    acp.set_option("reasoning", "default").result();
    sent.open();
    assert_eq!((acp.finish(first).stop(), acp.finish(second).stop()), ("end_turn", "end_turn"));
    assert_has(&world.model.requests()[2].raw, "And the docs");
    assert_eq!(world.model.requests().len(), 3);
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_that_ends_during_a_summary_is_in_the_next_request() {
    let (world, ended) = (world(8000), Latch::default());
    let pulse = crate::support::machine::Pulse::new(&world);
    let job = "exec 9>alive; until test -e go; do sleep 0.01; done; exit 4";
    world.model.script([
        Reply::call("bash", json!({"command": job, "run_in_background": true})),
        Reply::counted([json!({"content": "word ".repeat(4000)})], "stop", 7000),
        Reply::text("NOTES").after(&ended),
        Reply::text("Seen."),
    ]);
    let mut acp = world.session();
    acp.prompt(TASK).stop();
    crate::support::eventually("the job runs", || pulse.beats());
    let prompt = acp.start_prompt("Next");
    world.model.wait_for_requests(3);
    world.write("go", "");
    pulse.stops();
    // Running another process leaves time for the agent to see the job's end.
    world.run(&["harness", "validate"]).ok();
    ended.open();
    acp.finish(prompt).stop();
    assert_has(&world.model.requests()[3].raw, "ended: exit code 4");
}

#[test]
fn compact_summarises_on_demand_and_a_failed_one_changes_nothing() {
    let world = World::new();
    let replies = [Reply::text("An answer."), Reply::error(400, "no"), Reply::text("More.")];
    world.model.script(replies.into_iter().chain([Reply::text("NOTES"), Reply::text("Yes.")]));
    let mut acp = world.session_with(json!({"session": {"compaction": {}}}));
    acp.prompt(TASK).stop();
    acp.prompt("/compact").error();
    acp.prompt("Go on").stop();
    assert_has(world.model.last_request().raw, "An answer.");

    let compacted = acp.prompt("/compact keep the names");
    assert_has(compacted.text(), "Compacted");
    assert_lacks(compacted.text(), "NOTES");
    assert_eq!(compacted.updates("compaction_update")[0]["status"], "completed");
    assert_has(world.model.last_request().raw, "keep the names");
    acp.prompt("Next").stop();
    let request = world.model.last_request();
    assert_lacks(&request.raw, "An answer.");
    [TASK, "NOTES", "Next"].iter().for_each(|it| assert_has(&request.raw, it));
}

#[test]
fn results_are_not_pruned_before_the_model_has_read_them() {
    // The window, what is in it already, and the files that one step reads.
    for (window, used, files) in [(32_768, 16_000, 2), (32_768, 2_000, 5), (4_096, 1_800, 1)] {
        let window = format!("model_policy: {{context_window: {window}}}");
        let world = World::with_spec(&format!("{window}\nbudget: {{max_steps: 4}}"));
        for n in 0..files {
            let filler = format!("{}\n", "x".repeat(99));
            world.write(
                n.to_string(),
                filler.repeat(5) + &format!("mark-{n}\n") + &filler.repeat(190),
            );
        }
        let talk = json!({"content": "word ".repeat((used - 1_500) * 7 / 10)});
        world.model.script([Reply::counted([talk], "stop", used as u64)]);
        let unread = Mutex::new(Vec::from_iter(0..files));
        world.model.otherwise(move |request| {
            if is_summary(request) {
                return Reply::text("NOTES");
            }
            let mut unread = unread.lock().unwrap();
            unread.retain(|n| !request.raw.contains(&format!("mark-{n}")));
            let read = |n: &usize| {
                Reply::call_delta(*n, "read_file", &json!({"path": n.to_string()}).to_string())
            };
            match unread.is_empty() {
                true => Reply::text("All read."),
                false => Reply::counted(
                    unread.iter().map(read),
                    "tool_calls",
                    request.raw.len() as u64 * 2 / 7,
                ),
            }
        });
        let mut acp = world.session();
        acp.prompt(TASK).stop();
        let turn = acp.prompt("Read them");
        assert!(turn.text().ends_with("All read."), "{window} {files}: {}", turn.text());
        // A lone result is cut to the room that there is, so it needs no compaction.
        assert_eq!(world.log(&acp.session).contains("context.compacted"), files > 1);
        world.model.requests().iter().for_each(assert_calls_and_results_pair_up);
    }
}

#[test]
fn a_model_that_cannot_be_reached_for_a_summary_costs_no_history() {
    for outage in [
        Reply::error(401, "Expired"),
        Reply::json(429, json!({"error": "Wait"})).header("retry-after", "900"),
    ] {
        let world = world(8000);
        let long = json!({"content": format!("{0}FACT {0}", "word ".repeat(1500))});
        world.model.script([Reply::counted([long], "stop", 7000), outage]);
        world.model.otherwise(|_| Reply::text("NOTES"));
        let mut acp = world.session();
        acp.prompt(TASK).stop();
        acp.prompt("Next").error();
        acp.prompt("Again").stop();
        let retried = &world.model.requests()[2];
        assert!(is_summary(retried));
        assert_has(&retried.raw, "FACT");
    }
}

#[test]
fn a_summary_keeps_the_text_of_a_command_and_plan_mode_but_no_refused_prompt() {
    let world = World::new();
    world.model.script([Reply::deltas([json!({"content": "No."})], "content_filter")]);
    world.model.otherwise(|_| Reply::text("Ok."));
    let mut acp = world.session();
    acp.set_option("mode", "plan").result();
    assert_eq!(acp.prompt("Forbidden").stop(), "refusal");
    for prompt in ["/init", "/compact", "Go on"] {
        acp.prompt(prompt).stop();
    }
    let request = world.model.last_request().raw;
    ["replaced by this summary", "Draft an AGENTS.md", "[Plan mode:"]
        .iter()
        .for_each(|it| assert_has(&request, it));
    assert_lacks(request, "Forbidden");
}

#[test]
fn compact_gives_both_sizes_by_one_measure() {
    let world = World::new();
    world.model.script([Reply::text(&"word ".repeat(2_000)), Reply::text("NOTES")]);
    let mut acp = world.session();
    acp.prompt(TASK).stop();
    let said = acp.prompt("/compact").text();
    let sizes: Vec<u64> = said.split([' ', '.']).filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(sizes[..], [before, after] if before > after + 2_000), "{said}");
}
