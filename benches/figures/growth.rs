//! Six things at their usual size and at ten times that.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::agent::{binary, initialized, peak_resident, repository, session, timed, turn};
use crate::row::Row;
use crate::support::{Reply, World, assert_has};

const RUNS: usize = 3;
/// The larger size may cost this many times as much: ten times, or the same, and half as much again.
const IN_STEP: f64 = 15.0;
const FLAT: f64 = 1.5;

/// Each figure, with how much it may grow.
type Figures = Vec<(Row, f64)>;

pub fn at_two_sizes() -> Vec<Row> {
    let rows = |measure: fn(usize) -> Figures, usual: usize| {
        let pairs = measure(usual).into_iter().zip(measure(usual * 10));
        pairs.flat_map(|((small, factor), (large, _))| large.within(factor, small))
    };
    let all = [
        rows(steps, 100),
        rows(stored_sessions, 200),
        rows(sessions_at_once, 10),
        rows(files, 5000),
        rows(file_size, 1),
        rows(output, 5),
    ];
    all.into_iter().flatten().collect()
}

fn time(name: String, mut work: impl FnMut() -> Duration) -> Row {
    Row::time(&name, (0..RUNS).map(|_| work()))
}

fn command_time(world: &World, args: &[&str]) -> Duration {
    let mut command = world.program(binary());
    command.args(args);
    timed(|| World::finish(command, "").ok()).0
}

/// A new session's turn, until its undo history is stored and the process has ended.
fn turn_time(world: &World, calls: impl IntoIterator<Item = Reply>) -> Duration {
    let mut acp = session(world);
    let whole = timed(|| {
        turn(world, &mut acp, calls);
        acp.close()
    });
    whole.0
}

/// Gives the time from each answer to the next request. That leaves out the scripted model, which
/// parses the whole conversation at each step.
fn answer_in_turns_of_ten(world: &World) -> mpsc::Receiver<Duration> {
    let (model, step, (gap, gaps)) = (world.model.clone(), AtomicUsize::new(0), mpsc::channel());
    world.model.otherwise(move |request| {
        model.forget_requests();
        gap.send(request.after.unwrap_or_default()).unwrap();
        let step = step.fetch_add(1, Ordering::Relaxed);
        match step % 10 {
            8 => Reply::write("notes.txt", &step.to_string()),
            9 => Reply::text("Done."),
            file => Reply::read(&format!("src/0/0/{file}.rs")),
        }
    });
    gaps
}

fn steps(count: usize) -> Figures {
    let (world, mut acp) = (&repository(100), None);
    let name = |what| format!("{count} steps in a session: {what}");
    let all = time(name("all of them"), || {
        let (acp, gaps) = (acp.insert(session(world)), answer_in_turns_of_ten(world));
        for _ in 0..count / 10 {
            let calls = acp.prompt("Go on.").tools();
            assert_eq!(calls.iter().filter(|call| call["status"] == "completed").count(), 9);
        }
        gaps.try_iter().skip(1).sum()
    });
    let mut acp = acp.unwrap();
    let memory = Row::memory(&name("peak memory"), [peak_resident(acp.child.id())]);
    acp.close();
    let load = time(name("a load"), || {
        let mut later = initialized(world);
        timed(|| later.load(&acp.session).result().clone()).0
    });
    vec![(all, IN_STEP), (load, IN_STEP), (memory, IN_STEP)]
}

fn stored_sessions(count: usize) -> Figures {
    let world = &World::new();
    let (mut acp, mut notes) = (initialized(world), 0..);
    let mut write = || [Reply::write("notes.txt", &format!("{:?}", notes.next()))];
    for _ in 0..count {
        let id = acp.new_session();
        turn(world, &mut acp, write());
        acp.request("session/close", json!({"sessionId": id})).result();
        world.model.forget_requests();
    }
    acp.close();
    let name = |what| format!("{count} sessions in the store: {what}");
    let one_more = time(name("one more"), || turn_time(world, write()));
    let list = time(name("`sessions list`"), || command_time(world, &["sessions", "list"]));
    let runs = time(name("`harness runs`"), || command_time(world, &["harness", "runs"]));
    let pruned = command_time(world, &["sessions", "prune", "--older-than", "0"]);
    let prune = Row::time(&name("`sessions prune`"), [pruned]);
    vec![(one_more, FLAT), (list, IN_STEP), (runs, IN_STEP), (prune, IN_STEP)]
}

fn sessions_at_once(count: usize) -> Figures {
    let (world, mut memory) = (&repository(100), Vec::new());
    world.model.otherwise(|request| match request.texts("tool").len() {
        0 => Reply::read("notes.txt"),
        1 => Reply::bash("touch notes.txt"),
        _ => Reply::text("Done."),
    });
    let name = |what| format!("{count} sessions at once: {what}");
    let all = time(name("a turn in each"), || {
        let mut acp = initialized(world);
        let (time, ()) = timed(|| {
            let start = |_| (acp.new_session(), acp.start_prompt("Go on.")).1;
            let prompts: Vec<_> = (0..count).map(start).collect();
            prompts.into_iter().for_each(|id| assert_eq!(acp.finish(id).stop(), "end_turn"));
        });
        let completed = json!(acp.received).to_string().matches(r#""status":"completed""#).count();
        assert_eq!(completed, 2 * count);
        memory.push(peak_resident(acp.child.id()));
        time
    });
    vec![(all, IN_STEP), (Row::memory(&name("peak memory"), memory), IN_STEP)]
}

fn files(count: usize) -> Figures {
    let world = &repository(count);
    let name = |what| format!("{count} files: {what}");
    let search = |tool, pattern| [Reply::call(tool, json!({"pattern": pattern}))];
    let command = || [Reply::bash("echo more >> notes.txt")];
    vec![
        (time(name("a turn with a command"), || turn_time(world, command())), IN_STEP),
        (time(name("`grep`"), || turn_time(world, search("grep", "absent"))), IN_STEP),
        (time(name("`glob`"), || turn_time(world, search("glob", "**/*.rs"))), IN_STEP),
    ]
}

fn file_size(megabytes: usize) -> Figures {
    let world = &World::new();
    let lines =
        (0..megabytes * 25_000).map(|n| format!("    const NUMBER_{n:07}: u32 = {n:07};\n"));
    let text = lines.collect::<String>() + "the end\n";
    let name = |what| format!("A file of {megabytes} MB: {what}");
    let edit = time(name("a read and an edit"), || {
        world.write("large", &text);
        turn_time(world, [Reply::read("large"), Reply::edit("large", "the end", "an end")])
    });
    let miss = time(name("an edit that matches nothing"), || {
        let (mut acp, edit) = (session(world), Reply::edit("large", "const NUMBER: u8 = 1;", "x"));
        let (time, told) = timed(|| world.told(&mut acp, edit));
        assert_has(told, "NUMBER_");
        time
    });
    vec![(edit, IN_STEP), (miss, IN_STEP)]
}

fn output(megabytes: usize) -> Figures {
    let (world, mut memory) = (&World::new(), Vec::new());
    let name = |what| format!("{megabytes} MB of output: {what}");
    let command = time(name("the command"), || {
        let (mut acp, flood) = (session(world), format!("yes flood | head -c {megabytes}MB"));
        let time = timed(|| turn(world, &mut acp, [Reply::bash(&flood)])).0;
        memory.push(peak_resident(acp.child.id()));
        time
    });
    vec![(command, IN_STEP), (Row::memory(&name("peak memory"), memory), FLAT)]
}
