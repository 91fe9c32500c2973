//! SIGKILL at random points, each followed by a load.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::processes::only_this_is_left;
use super::{names, random, serve_after, sized};
use crate::support::machine::{Machine, Sandbox};
use crate::support::{Acp, Reply, Request, Turn, Wire, World, assert_has, eventually};

const KILLS_OF_ONE_SESSION: usize = 8;

fn written(turn: usize) -> String {
    format!("written in turn {turn}\n").repeat(300)
}

/// Large, so that a kill can meet its write.
fn edited(last_line: &str) -> String {
    "a line that stays\n".repeat(50_000) + last_line + "\n"
}

/// The prompt is `Turn N LINE`, where the line is the last of `edited` as it is now.
fn answer(request: &Request) -> Reply {
    let prompt = request.texts("user").into_iter().rfind(|it| it.contains("Turn ")).unwrap();
    let mut words = prompt.rsplit_once("Turn ").unwrap().1.split(' ');
    let (turn, line) = (words.next().unwrap().parse::<usize>().unwrap(), words.next().unwrap());
    let since = request.messages().iter().rev().take_while(|it| it["role"] != "user");
    match since.filter(|it| it["role"] == "assistant").count() {
        0 => Reply::write("written", &written(turn)),
        1 => Reply::edit("edited", line, &format!("<{turn}>")),
        2 => Reply::bash(&format!("(sleep 600 &); seq 9000; echo {turn} >>ran")),
        3 => Reply::calls([
            ("read_file", json!({"path": "written"})),
            ("grep", json!({"pattern": "<"})),
        ]),
        _ => Reply::deltas(["End ", &format!("{turn}.")].map(|it| json!({"content": it})), "stop"),
    }
}

/// What a client has been shown as done, over all the processes of one session.
#[derive(Default)]
struct Witness {
    calls: BTreeMap<String, Value>,
    prompts: Vec<String>,
    answers: Vec<String>,
}

impl Witness {
    /// Returns how many of this turn's calls were completed.
    fn note(&mut self, turn: usize, messages: &[Value]) -> usize {
        let seen = Turn { messages: messages.to_vec(), response: Value::Null };
        let mut calls = seen.tools();
        self.prompts.extend(calls.first().map(|_| format!("Turn {turn} ")));
        if messages.iter().any(|it| it["result"]["stopReason"] == "end_turn") {
            self.answers.push(format!("End {turn}."));
        }
        assert!(calls.iter().all(|call| call["status"] != "failed"), "{calls:?}");
        calls.retain(|call| call["status"] == "completed");
        self.calls.extend(calls.iter().map(|call| (call["toolCallId"].to_string(), call.clone())));
        calls.len()
    }

    fn finds_all_in(&self, replay: &Turn) {
        let replayed = replay.tools();
        for call in self.calls.values() {
            assert!(replayed.contains(call), "lost: {call}");
        }
        let is_over = |call: &Value| call["status"] == "completed" || call["status"] == "failed";
        assert!(replayed.iter().all(is_over), "a call is left open: {replayed:?}");
        self.prompts.iter().for_each(|it| assert_has(replay.chunks("user_message_chunk"), it));
        self.answers.iter().for_each(|answer| assert_has(replay.text(), answer));
    }
}

fn last_line(world: &World) -> String {
    world.read("edited").lines().next_back().unwrap().into()
}

/// The kill comes `delay` after so many messages, while the client reads on.
fn kill_in_turn(acp: &mut Acp, prompt: &str, messages: usize, delay: Duration) {
    let id = acp.start_prompt(prompt);
    for _ in 0..messages {
        if acp.wait_for(|_| true)["id"] == id {
            break;
        }
    }
    let process = Pid::from_child(&acp.child);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(delay);
            kill_process(process, Signal::KILL).unwrap();
        });
        acp.read_remains();
    });
    acp.child.wait().unwrap();
}

/// Returns how many calls had been completed at each kill.
fn kill_one_session(random: &mut fastrand::Rng) -> Vec<usize> {
    let mut world = World::on(Wire::Chat);
    world.pin_spec("execution_policy: {approval_profile: yolo}");
    world.model.otherwise(answer);
    world.write("edited", edited("<start>"));
    let (mut acp, mut witness, mut progress) = (world.session(), Witness::default(), Vec::new());
    let (session, whole) = (acp.session.clone(), acp.prompt("Turn 0 <start> "));
    assert_eq!(witness.note(0, &whole.messages), 5);
    for turn in 1..=KILLS_OF_ONE_SESSION {
        let before = [world.read("written"), world.read("edited")];
        let after = [written(turn), edited(&format!("<{turn}>"))];
        let (from, prompt) = (acp.received.len(), format!("Turn {turn} {} ", last_line(&world)));
        let scale = random.u32(6..17);
        let delay = Duration::from_micros(random.u64(..1 << scale));
        kill_in_turn(&mut acp, &prompt, random.usize(..=whole.messages.len() + 3), delay);
        let done = witness.note(turn, &acp.received[from..]);
        for (step, name) in ["written", "edited"].into_iter().enumerate() {
            let now = world.read(name);
            assert!(now == after[step] || (now == before[step] && done <= step), "{name}, {turn}");
        }
        // A draft has a name only between two system calls, when it is whole.
        for draft in names(&world).iter().filter(|name| name.starts_with('.')) {
            assert!(after.contains(&world.read(draft)), "half of {draft} is left");
            std::fs::remove_file(world.path(draft)).unwrap();
        }
        only_this_is_left(&world, acp.child.id());
        acp = serve_after(&world, "");
        witness.finds_all_in(&acp.load(&session));
        progress.push(done);
    }
    assert_has(acp.prompt(&format!("Turn 99 {} ", last_line(&world))).text(), "End 99.");
    world.model.requests().iter().for_each(|request| drop(Wire::Chat.conversation(request)));
    progress
}

#[test]
fn after_any_kill_nothing_that_was_shown_as_done_is_lost_and_no_file_is_half_written() {
    let (mut random, mut kills) = (random(), BTreeMap::<usize, usize>::new());
    for _ in 0..sized(8, 200) / KILLS_OF_ONE_SESSION {
        kill_one_session(&mut random).into_iter().for_each(|it| *kills.entry(it).or_default() += 1);
    }
    println!("Kills, by the number of calls that were done: {kills:?}");
    assert!(kills.len() >= sized(2, 5), "the kills did not spread over the turn");
}

/// The kernel kills a process in the very write that passes its limit on the size of a file.
#[test]
fn a_kill_inside_a_write_leaves_the_file_as_it_was_and_nothing_beside_it() {
    let world =
        World::with_spec("execution_policy: {approval_profile: yolo, config: {undo: false}}");
    world.write("edited", edited("<old>"));
    world.model.script([Reply::edit("edited", "<old>", "<new>")]);
    let mut acp = serve_after(&world, "ulimit -c 0; ulimit -f 200");
    acp.new_session();
    acp.start_prompt("Go");
    acp.read_remains();
    assert_eq!(acp.child.wait().unwrap().signal(), Some(libc::SIGXFSZ));
    assert!(world.read("edited") == edited("<old>"));
    assert_eq!(names(&world), ["edited"]);
}

#[test]
fn a_kill_leaves_no_temporary_folder_though_a_command_goes_on_filling_it() {
    for machine in Machine::each_route().filter(|machine| machine.sandbox != Sandbox::None) {
        let world = machine.world();
        // It outlasts the agent for as long as the keeper's grace.
        let fill = "trap '' TERM; n=0; while :; do : >$TMPDIR/$((n++)); : >started; done";
        world.model.script([Reply::bash(fill)]);
        let mut acp = world.session();
        acp.start_prompt("Go");
        eventually("the command runs", || world.exists("started"));
        acp.child.kill().unwrap();
        acp.child.wait().unwrap();
        only_this_is_left(&world, acp.child.id());
    }
}
