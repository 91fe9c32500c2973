//! The commands that open screens, and their completions.

use super::desk::{Cx, Desk, Done, Fault};
use super::{connect, eval, explore, harness, hosted, mcp, memory, sessions, tour};
use crate::event::text::{did_you_mean, one_line};
use crate::event::{Pick, Setting};
use crate::model::catalog::Catalog;
use crate::model::provider::{Kind, Providers};
use crate::session::external::RUNTIMES;
use crate::spec::agents;
use crate::spec::routes::{self, Target, View};

/// Name, hint and description.
pub const COMMANDS: &[(&str, Option<&str>, &str)] = &[
    ("connect", Some("route"), "Choose who runs the loop: an agent, a model, your own harness"),
    ("harness", Some("all | current | switch NAME [--fork]"), "List and switch harnesses"),
    ("model", Some("provider/model"), "Switch the model"),
    ("runtime", Some("id"), "Run this harness on another backend"),
    ("sessions", Some("switch [id]"), "Go on with an earlier session"),
    ("resume", Some("id"), "The same as :sessions"),
    ("mcp", Some("list | doctor"), "List and check the MCP servers"),
    ("memory", Some("remember TEXT"), "Show or add to the project's notes"),
    ("eval", Some("task file"), "Measure this harness on your own tasks"),
    ("explore", Some("category"), "See what works on this machine"),
    ("tour", Some("next | number"), "Seven steps, from connecting to measuring"),
    ("fx", None, "The same as :connect fx"),
    ("grok", Some("api"), "Connect Grok Build; with `api`, Grok's models in our loop"),
];

/// The words that may follow a command, besides the names of things.
const VERBS: [(&str, &str, &str); 10] = [
    ("harness", "all", "Also the presets and every ACP agent"),
    ("harness", "current", "Name the one in use"),
    ("harness", "switch", "Keep the conversation, and change the harness"),
    ("sessions", "switch", "Go on with another"),
    ("sessions", "resume", "Go on with another"),
    ("mcp", "list", "Starts nothing"),
    ("mcp", "doctor", "Start each server, and say what it offers"),
    ("memory", "remember", "Add a note"),
    ("tour", "next", "Take the next step"),
    ("grok", "api", "Grok's models, on the sign-in of its CLI"),
];

/// The first word, and the rest.
pub fn first_word(line: &str) -> (&str, &str) {
    let (first, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    (first, rest.trim())
}

pub async fn run(cx: Cx, line: String) -> Done {
    cx.refuse_key(&line)?;
    let (name, rest) = first_word(&line);
    let rest = rest.to_owned();
    match (name, rest.as_str()) {
        ("connect", _) => connect::open(cx, rest).await,
        ("fx" | "grok", "") => connect::open(cx, name.into()).await,
        ("grok", "api") => connect::open(cx, "byok grok-cli".into()).await,
        ("harness", _) => harness::open(cx, rest).await,
        ("runtime", _) => harness::runtime(cx, rest).await,
        ("model", _) => hosted::model(cx, rest).await,
        ("sessions" | "resume", _) => sessions::open(cx, rest).await,
        ("mcp", _) => mcp::open(cx, rest).await,
        ("memory", _) => memory::open(cx, rest).await,
        ("eval", _) => eval::open(cx, rest).await,
        ("explore", _) => explore::open(cx, rest).await,
        ("tour", _) => tour::open(cx, rest).await,
        _ => Err(misuse(name, &rest)),
    }
}

pub fn misuse(command: &str, word: &str) -> Fault {
    let verbs = VERBS.iter().filter(|verb| verb.0 == command).map(|verb| verb.1);
    let hint = COMMANDS.iter().find(|it| it.0 == command).and_then(|it| it.1).unwrap_or("nothing");
    let (slip, word) = (did_you_mean(word, verbs), one_line(word, 60));
    Fault(format!("`:{command}` does not take `{word}`.{slip} It takes: {hint}."))
}

pub fn complete(desk: &Desk, name: &str, rest: &str) -> Vec<Pick> {
    let words: Vec<_> = rest.trim_start().split(' ').collect();
    let Some((typed, before)) = words.split_last() else { return Vec::new() };
    let verbs = VERBS.iter().filter(|verb| verb.0 == name && before.is_empty());
    let verbs = verbs.map(|(_, verb, about)| ((*verb).to_owned(), (*about).to_owned()));
    let (typed, mut all) = (typed.to_lowercase(), verbs.collect::<Vec<_>>());
    all.extend(names(desk, name, before));
    all.retain(|(word, _)| word.to_lowercase().contains(&typed));
    all.sort_by_cached_key(|(word, _)| {
        let word = word.to_lowercase();
        (word != typed, !word.starts_with(&typed))
    });
    let before: String = before.iter().map(|word| format!("{word} ")).collect();
    let pick = |(word, about)| Pick { value: format!("{before}{word}"), description: Some(about) };
    all.into_iter().map(pick).collect()
}

/// What can be named after the words `before`, each with a description.
fn names(desk: &Desk, command: &str, before: &[&str]) -> Vec<(String, String)> {
    let picks = |setting| {
        let pickers = desk.session.borrow().as_ref().map(|session| session.pickers());
        let picker = pickers.into_iter().flatten().filter(move |it| it.setting == setting);
        picker.flat_map(|it| it.picks).map(|it| (it.value, it.description.unwrap_or_default()))
    };
    let plain = |word: &str| (word.to_owned(), String::new());
    match (command, before) {
        ("connect", []) => {
            connect::ids().map(|(id, route)| (id.into(), route.name.clone())).collect()
        }
        ("connect", [route, after @ ..]) => match routes::find(route).map(|it| &it.target) {
            Some(Target::View(view)) => below(desk, *view, after),
            _ => Vec::new(),
        },
        ("harness", ["switch"]) => {
            let mut all: Vec<_> = picks(Setting::Harness).collect();
            let routes = routes::all().iter().filter(|route| route.is_external());
            let mut others: Vec<_> = routes.map(|it| (it.id.clone(), it.name.clone())).collect();
            others.extend(["a2a", "uhp"].map(plain));
            others.retain(|(id, _)| all.iter().all(|(known, _)| known != id));
            all.extend(others);
            all
        }
        ("harness", ["switch", _]) => vec![("--fork".into(), "In a copy of this session".into())],
        ("model", []) => picks(Setting::Model).collect(),
        ("runtime", []) => RUNTIMES.map(|(id, about)| (id.into(), about.into())).into(),
        ("explore", []) => explore::ids().map(plain).collect(),
        _ => Vec::new(),
    }
}

fn below(desk: &Desk, view: View, after: &[&str]) -> Vec<(String, String)> {
    let env = &desk.setup.env;
    let Ok(providers) = Providers::load(env) else { return Vec::new() };
    let of_kind = |kind| {
        let providers = providers.iter().filter(|it| it.kind == kind && it.card.is_none());
        providers.map(|it| (it.id.clone(), it.name.clone())).collect()
    };
    match (view, after) {
        (View::Local, []) => of_kind(Kind::Local),
        (View::Byok, []) => of_kind(Kind::Hosted),
        (View::Byok, [provider]) => {
            let Some(provider) = providers.find(provider) else { return Vec::new() };
            let models = hosted::for_coding(provider, Catalog::load(env).models(provider));
            models.iter().map(|info| (info.id.clone(), hosted::facts(provider, info))).collect()
        }
        (View::Acp, []) => {
            let lists = ["all", "enterprise", "refresh"].map(|it| (it.to_owned(), String::new()));
            let catalog = agents::Catalog::load(env.home());
            lists
                .into_iter()
                .chain(catalog.iter().map(|it| (it.id.clone(), it.name.clone())))
                .collect()
        }
        _ => Vec::new(),
    }
}
