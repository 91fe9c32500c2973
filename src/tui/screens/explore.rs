//! `:explore`: each kind of thing that we can do, with its state on this machine.

use futures::StreamExt;

use super::desk::{Action, Cx, Done, Fault, answers};
use super::picker::{Picker, Row, Tone};
use super::tour::{self, Milestone};
use super::{detect, eval, harness, mcp, memory};
use crate::event::text::{counted, nearest, one_line};
use crate::host::sandbox::{self, Support};
use crate::session::external::runtimes;
use crate::spec::templates;

#[derive(Clone, Copy)]
enum Topic {
    Agents,
    Providers,
    Local,
    Harnesses,
    Runtimes,
    Memory,
    Mcp,
    Sandbox,
    Sessions,
    Eval,
}

/// Its id, its title, and the command that it leads to.
const TOPICS: [(Topic, &str, &str, &str); 10] = [
    (Topic::Agents, "agents", "Coding agents", "connect agents"),
    (Topic::Providers, "providers", "Model providers", "connect byok"),
    (Topic::Local, "local", "Local inference", "connect local"),
    (Topic::Harnesses, "harnesses", "Harnesses", "harness"),
    (Topic::Runtimes, "runtimes", "Runtimes", "runtime"),
    (Topic::Memory, "memory", "Memory", "memory"),
    (Topic::Mcp, "mcp", "Tools and MCP", "mcp"),
    (Topic::Sandbox, "sandbox", "Sandbox", ""),
    (Topic::Sessions, "sessions", "Sessions", "sessions"),
    (Topic::Eval, "eval", "Evaluation", "eval"),
];

pub fn ids() -> impl Iterator<Item = &'static str> {
    TOPICS.iter().map(|topic| topic.1)
}

pub async fn open(cx: Cx, word: String) -> Done {
    let start = nearest(&word, ids()).first().copied().or(word.is_empty().then_some(""));
    let all = || ids().collect::<Vec<_>>().join(", ");
    let start = start.ok_or_else(|| Fault(format!("The categories are: {}.", all())))?;
    tour::reach(cx.env(), Milestone::Explored);
    let row = |at: usize| {
        let (_, id, title, command) = TOPICS[at];
        match command {
            "" => Row::new(title, "", Action::new(explain_sandbox)).id(id),
            _ => Row::new(title, format!(":{command}"), Action::command(command)).id(id),
        }
    };
    let mut rows: Vec<_> =
        (0..TOPICS.len()).map(|at| row(at).state(Tone::Dim, "looking…")).collect();
    let cx = &cx;
    let mut answers = answers(TOPICS.iter().map(|topic| look(cx, topic.0)).enumerate());
    loop {
        let picker = Picker::new("Explore", "What works on this machine, now.");
        cx.show(picker.rows(rows.clone()).starting_at(start));
        let Some((at, seen)) = answers.next().await else { return Ok(()) };
        rows[at] = match seen {
            Ok((tone, state, detail)) => row(at).state(tone, state).detail(one_line(&detail, 300)),
            Err(Fault(why)) => row(at).state(Tone::Warn, "unavailable").detail(why),
        };
    }
}

/// The state in a few words, and what is behind it.
type Seen = (Tone, String, String);

fn listed(names: Vec<String>, state: &str, otherwise: &str) -> Seen {
    match names.len() {
        0 => (Tone::Dim, format!("none {state}"), otherwise.to_owned()),
        number => (Tone::Good, format!("{number} {state}"), names.join(", ")),
    }
}

fn numbered(number: usize, noun: &str, detail: String) -> Seen {
    (if number == 0 { Tone::Dim } else { Tone::Good }, counted(number, noun), detail)
}

async fn look(cx: &Cx, topic: Topic) -> Result<Seen, Fault> {
    let names = |rows: Vec<Row>| rows.into_iter().map(|row| row.name).collect::<Vec<_>>();
    Ok(match topic {
        Topic::Agents => {
            let found = [detect::installed_agents(cx).await?, detect::vendor_programs(cx).await];
            listed(names(found.concat()), "installed", "Each row there says how to install it.")
        }
        Topic::Providers => {
            let keys = detect::keys(cx.env())?.into_iter().map(|(provider, _)| provider.name);
            listed(keys.collect(), "with a key", "You can enter a key there.")
        }
        Topic::Local => {
            let servers = detect::servers(cx).await?.iter().map(detect::Server::row).collect();
            listed(names(servers), "running", "Ollama, LM Studio, llama.cpp, vLLM and others.")
        }
        Topic::Harnesses => {
            let (own, built_in) = (harness::written(cx).len(), templates::names().count());
            let detail = format!("In use: {}", cx.session().await.harness()?.spec.name);
            (Tone::Good, format!("{built_in} built in, {own} yours"), detail)
        }
        Topic::Runtimes => {
            let states =
                runtimes(&templates::load(templates::DEFAULT)?.spec, cx.env(), &cx.project()).await;
            let ready = states.into_iter().filter(|state| state.missing.is_none());
            listed(ready.map(|state| state.id.into()).collect(), "ready", "")
        }
        Topic::Memory => {
            let memory = memory::of_session(cx).await?;
            let notes = memory.text()?.lines().filter(|line| line.starts_with("- ")).count();
            numbered(notes, "note", memory.name)
        }
        Topic::Mcp => {
            let ids: Vec<_> = mcp::declared(cx).await?.0.into_iter().map(|it| it.id).collect();
            numbered(ids.len(), "MCP server", ids.join(", "))
        }
        Topic::Sandbox => sandbox(cx).await,
        Topic::Sessions => {
            let stored = cx.desk.setup.list(Some(cx.desk.cwd.clone())).await?;
            numbered(stored.len(), "session", "In this folder.".into())
        }
        Topic::Eval => {
            let files: Vec<_> = eval::task_files(cx).await?.into_iter().map(|it| it.0).collect();
            numbered(files.len(), "task file", files.join(", "))
        }
    })
}

async fn sandbox(cx: &Cx) -> Seen {
    match sandbox::support(cx.env(), &cx.project()).await {
        Support::Available(route) => (Tone::Good, route.name().into(), route.limits().into()),
        Support::Missing(why) => (Tone::Warn, "none".into(), why.to_string()),
    }
}

async fn explain_sandbox(cx: Cx) -> Done {
    let (_, name, detail) = sandbox(&cx).await;
    cx.finish(format!(
        "Sandbox: {name}. {detail}\n`superqode harness explain` says what it confines."
    ))
}
