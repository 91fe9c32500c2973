//! `:eval`: finds or starts a task file, and runs `harness eval` on it in this terminal.

use std::path::Path;

use serde_json::{Value, json};

use super::desk::{Action, Cx, Done, Fault};
use super::form::{Field, Form};
use super::picker::{Picker, Row};
use super::tour::{self, Milestone};
use super::{build, switch};
use crate::event::text::counted;
use crate::spec::{document, templates, yaml};

const FOLDERS: [&str; 4] = [".", "evals", "eval", ".superqode/evals"];
const FIRST_FILE: &str = "evals/tasks.yaml";

/// The number of tasks, if it is a task file.
fn tasks_in(path: &Path) -> Option<usize> {
    let (file, _) = document::read::<Value>(path).ok()?;
    let tasks = file.get("tasks")?.as_array()?;
    tasks.iter().all(|task| task.get("prompt").is_some()).then_some(tasks.len())
}

/// Each by its path in the project, with its number of tasks.
pub async fn task_files(cx: &Cx) -> Result<Vec<(String, usize)>, Fault> {
    cx.off_thread(|_, project| {
        let entries = FOLDERS.iter().flat_map(|it| project.join(it).read_dir()).flatten().flatten();
        let is_yaml = |path: &Path| path.extension().is_some_and(|it| it == "yaml" || it == "yml");
        let found =
            entries.map(|entry| entry.path()).filter(|path| is_yaml(path)).filter_map(|path| {
                Some((path.strip_prefix(&project).ok()?.to_str()?.to_owned(), tasks_in(&path)?))
            });
        let mut found: Vec<_> = found.collect();
        found.sort();
        found
    })
    .await
}

pub async fn open(cx: Cx, file: String) -> Done {
    if !file.is_empty() {
        return offer(cx, file).await;
    }
    let files = task_files(&cx).await?;
    let row = |(file, tasks): &(String, usize)| {
        Row::new(file, counted(*tasks, "task"), Action::with(file.clone(), offer))
    };
    match files.as_slice() {
        [] => cx.show(first_task()),
        [(only, _)] => return offer(cx, only.clone()).await,
        _ => cx.show(Picker::new("Eval", "Which tasks?").rows(files.iter().map(row))),
    }
    Ok(())
}

fn first_task() -> Form {
    let fields = [
        Field::text("prompt", "Task", "").hint("What the agent is asked to do"),
        Field::text("check", "Check", "")
            .hint("A command that passes once it is done, such as: make test"),
        Field::text("expect_contains", "Answer holds", "")
            .hint("Or a text that a right answer contains"),
    ];
    let write = Action::new(|cx| async move {
        let mut task = json!({"id": "first"});
        let given = ["prompt", "check", "expect_contains"]
            .into_iter()
            .filter(|it| !cx.value(it).is_empty());
        given.for_each(|key| task[key] = cx.value(key).into());
        if task.get("prompt").is_none()
            || task.get("check").or(task.get("expect_contains")).is_none()
        {
            return Err(Fault("A task needs a prompt, and a check or a text to look for.".into()));
        }
        build::create(&cx, FIRST_FILE, &yaml(&json!({"tasks": [task]}))?)?;
        offer(cx, FIRST_FILE.into()).await
    });
    let help = format!("This project has no tasks yet. The first goes to {FIRST_FILE}.");
    Form::new("Eval", help, fields)
        .button("Write it", write.instead())
        .button("Back", Action::back())
}

async fn offer(cx: Cx, file: String) -> Done {
    document::read::<Value>(&cx.project().join(&file))?;
    let session = cx.session().await;
    let harness = session.harness()?;
    // The command takes a spec that it is given as trusted.
    if switch::lacks_trust(&cx, &harness) {
        let how = "Agree at the next prompt, or with `superqode trust`.";
        return Err(Fault(format!("This harness needs your trust before it is measured. {how}")));
    }
    let (name, spec) = (&harness.spec.name, cx.short(&harness.reference));
    let mut base = vec![format!("--tasks={file}"), format!("--spec={spec}")];
    let model = switch::working_model(&cx, &session)
        .filter(|_| harness.spec.model_policy.primary.is_none());
    base.extend(model.map(|model| format!("--model={model}")));
    let row = |name: &str, about: &str, more: &[&str]| {
        let more = more.iter().map(|flag| (*flag).to_owned());
        let args: Vec<_> =
            ["harness".into(), "eval".into()].into_iter().chain(base.clone()).chain(more).collect();
        let line = format!("superqode {}", args.join(" "));
        Row::new(name, about, Action::with(args, run)).detail(line)
    };
    let (live, edits) = ("--live", "--approval-profile=sandboxed");
    let default = format!("template:{}", templates::DEFAULT);
    let variant = format!("--variant={default}");
    let mut rows = vec![
        row("Check the tasks", "Lists them, and runs nothing", &[]),
        row("Run them", "Allows edits and sandboxed commands in the copy", &[live, edits]),
    ];
    if spec != default {
        rows.push(row(
            "Compare with the default",
            "Three trials each",
            &[live, edits, &variant, "--trials=3"],
        ));
    }
    let help = format!("{name}, on {file}. Each trial works in a fresh copy, and uses the model.");
    cx.show(Picker::new("Eval", help).rows(rows));
    Ok(())
}

async fn run(cx: Cx, args: Vec<String>) -> Done {
    let is_live = args.iter().any(|arg| arg == "--live");
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    cx.close();
    if cx.run_program([vec![program], args].concat()).await && is_live {
        tour::reach(cx.env(), Milestone::RanEval);
    }
    Ok(())
}
