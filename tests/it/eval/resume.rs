//! Going on after an interruption.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::{ONE, eval, statuses, words, world};
use crate::support::{Latch, Reply, World, assert_has, eventually};

const TASKS: &str = "tasks:\n- {id: a, prompt: A, workspace: one, expect_contains: ok}\n\
    - {id: b, prompt: B, workspace: two, expect_contains: ok}\n\
    - {id: c, prompt: C, workspace: two, expect_contains: ok}\n";

/// An eval in which `a` has passed, `b` has failed, and `c` waits for this reply.
fn under_way(third: Reply) -> (World, Child) {
    let world = world(TASKS);
    world.write("one/file", "1");
    world.write("two/file", "2");
    world.model.script([Reply::text("ok"), Reply::text("no"), third]);
    world.model.otherwise(|_| Reply::text("ok"));
    let child = world.command(&words(&ONE, &[])).spawn().unwrap();
    world.model.wait_for_requests(3);
    world.model.forget_requests();
    (world, child)
}

fn interrupted(signal: Signal) -> World {
    let (world, child) = under_way(Reply::partial("ok").stall());
    kill_process(Pid::from_child(&child), signal).unwrap();
    let output = child.wait_with_output().unwrap();
    if signal != Signal::KILL {
        assert_eq!((output.status.code(), output.stdout.len()), (Some(130), 0));
        assert_has(String::from_utf8_lossy(&output.stderr), "Interrupted after 2 of 3 trials");
    }
    world
}

/// The prompts that were sent since the last call.
fn prompts(world: &World) -> String {
    let prompts = world.model.requests().iter().map(|it| it.texts("user").concat()).collect();
    world.model.forget_requests();
    prompts
}

#[test]
fn the_same_command_runs_only_what_is_left_and_no_copy_stays_behind() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = interrupted(signal);
        eventually("the copies go", || world.root.join("tmp").read_dir().unwrap().next().is_none());
        let ran = eval(&world, &ONE, &[]).ok();
        assert_has(&ran.stderr, "Resuming with 2 of 3 trials done");
        assert_eq!(statuses(&ran.json(), 0), ["passed", "failed", "passed"]);
        assert_eq!(prompts(&world), "C");

        let anew = eval(&world, &ONE, &[]).ok().json();
        assert_eq!(prompts(&world), "ABC");
        assert_ne!(anew["folder"], ran.json()["folder"]);
        assert!(world.exists(format!("{}/result.json", ran.json()["folder"].as_str().unwrap())));
    }
}

#[test]
fn a_result_is_kept_only_while_all_that_decided_it_is_the_same() {
    let changes: [(&str, String, &[&str], &str); 6] = [
        ("unrelated", "x".into(), &[], "C"),
        ("one/file", "9".into(), &[], "AC"),
        ("tasks.yaml", TASKS.replace("prompt: B", "prompt: D"), &[], "DC"),
        ("plain.yaml", "name: plain\ninherits: core".into(), &[], "ABC"),
        ("unrelated", "x".into(), &["--model", "openai-compatible/other"], "ABC"),
        ("unrelated", "x".into(), &["--restart"], "ABC"),
    ];
    for (file, text, flags, run_again) in changes {
        let world = interrupted(Signal::TERM);
        world.write(file, text);
        eval(&world, &ONE, flags).ok();
        assert_eq!(prompts(&world), run_again, "{file} {flags:?}");
    }
}

#[test]
fn resume_runs_a_finished_evals_crashes_again_and_adds_trials() {
    let world = world("tasks: [{id: a, prompt: A}, {id: b, prompt: B}]");
    world.model.script([Reply::text("ok"), Reply::error(400, "broken")]);
    world.model.otherwise(|_| Reply::text("ok"));
    // Both outputs lie in the folder that is copied.
    let outputs = ["--output", "results", "--html", "report.html"];
    assert_has(eval(&world, &ONE, &outputs).failure(), "1 trial of plain crashed. --resume");
    assert_eq!(prompts(&world), "AB");
    let result = eval(&world, &ONE, &[&outputs[..], &["--resume", "-k", "2"]].concat()).ok().json();
    assert_eq!((prompts(&world), &result["variants"][0]["passed"]), ("BAB".into(), &4.into()));
    // The page is left out also where the command does not name it.
    eval(&world, &ONE, &["--output", "results", "--resume", "-k", "2"]).ok();
    assert_eq!(prompts(&world), "");
}

#[test]
fn a_running_eval_is_not_joined_by_a_second() {
    let latch = Latch::default();
    let (world, child) = under_way(Reply::text("ok").after(&latch));
    assert_has(eval(&world, &ONE, &[]).failure(), "running in another process");
    latch.open();
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn an_edit_during_the_eval_never_mixes_into_its_results() {
    let (latch, world) = (Latch::default(), world("tasks: [{id: a, prompt: A}]"));
    world.write("AGENTS.md", "The first rules.");
    let edit_meanwhile = |file: &str, text: &str, latch: &Latch| {
        world.model.forget_requests();
        world.model.script([Reply::text("ok").after(latch)]);
        let child = world.command(&words(&ONE, &["-k", "2"])).spawn().unwrap();
        world.model.wait_for_requests(1);
        world.write(file, text);
        latch.open();
        String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap()
    };
    world.model.otherwise(|_| Reply::text("ok"));
    assert_has(edit_meanwhile("AGENTS.md", "Other rules.", &latch), "[2/2]");
    assert_has(world.model.last_request().system(), "The first rules.");
    let error = edit_meanwhile("plain.yaml", "name: plain\ninherits: core", &Latch::default());
    assert_has(error, "plain.yaml was changed during the eval");
    assert_eq!(world.model.requests().len(), 1);
}
