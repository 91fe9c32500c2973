//! `:harness` and `:runtime`.

use futures::StreamExt;

use super::commands::first_word;
use super::desk::{Action, Cx, Done, Fault, answers};
use super::picker::{Picker, ROW, Row, Tone};
use super::switch::{self, Standing};
use super::{agents, build, detect};
use crate::event::Setting;
use crate::event::text::did_you_mean;
use crate::session::author::saving::shown;
use crate::session::external::RUNTIMES;
use crate::spec::routes::{self, Route};
use crate::spec::{self, Backend, Chooser, Loaded, templates};

const BUILTIN: &str = "builtin";
const OF_PROJECT: &str = "This project";
const OWN: [&str; 6] = ["coding", "core", "no-tool", "workbench", "pipy", "rlm"];
const OPTIONAL: [&str; 3] = ["tau", "deepseek-harness", "deepagents"];
const REMOTE: [&str; 2] = ["uhp", "a2a"];

pub async fn open(cx: Cx, words: String) -> Done {
    match first_word(&words) {
        ("" | "switch" | "list", "") => list(&cx, false).await,
        ("all", "") => list(&cx, true).await,
        ("current", "") => {
            let loaded = cx.session().await.harness()?;
            cx.finish(summary(&cx, &loaded))
        }
        ("switch" | "use", rest) => switch::switch(cx, rest.into()).await,
        _ => switch::switch(cx, words.clone()).await,
    }
}

fn summary(cx: &Cx, Loaded { spec, origin, .. }: &Loaded) -> String {
    let file =
        origin.source.path().map(|_| format!(", from {}", shown(&origin.source, &cx.project())));
    format!("{} ({}, {}){}", spec.name, spec.flavor, spec.runtime.backend, file.unwrap_or_default())
}

/// A row's id is the name of its harness.
fn row(name: &str, title: &str, about: &str, group: &'static str) -> Row {
    Row::new(title, about, Action::with(name.to_owned(), switch::switch)).id(name).group(group)
}

/// The project's specs and the user's, and a row for each that does not load.
pub fn written(cx: &Cx) -> Vec<Row> {
    let (mut rows, project) = (Vec::<Row>::new(), cx.project());
    for loaded in spec::written_harnesses(cx.desk.setup.search(), &project) {
        let next = match loaded {
            Ok(Loaded { spec, origin, .. }) => {
                let group = if origin.chooser == Chooser::User { "Yours" } else { OF_PROJECT };
                row(&spec.name, &spec.name, &spec.description, group)
                    .detail(shown(&origin.source, &project))
            }
            Err(error) => {
                Row::new("(does not load)", error.to_string(), Action::new(|_| async { Ok(()) }))
                    .id(error.to_string())
                    .state(Tone::Bad, "broken")
                    .group(OF_PROJECT)
            }
        };
        if rows.iter().all(|known| !known.id.eq_ignore_ascii_case(&next.id)) {
            rows.push(next);
        }
    }
    rows
}

fn template_rows(written: &[Row], wanted: impl Fn(&str) -> bool, group: &'static str) -> Vec<Row> {
    let is_hidden = |name: &str| written.iter().any(|row| row.id.eq_ignore_ascii_case(name));
    let row = |spec::Choice { name, description }| {
        let id = if is_hidden(&name) { format!("template:{name}") } else { name.clone() };
        row(&id, &name, &description, group)
    };
    templates::choices().filter(|it| wanted(&it.name)).map(row).collect()
}

async fn list(cx: &Cx, all: bool) -> Done {
    let of_route = |route: &Route, group| {
        row(&switch::name_of(cx, route), &route.name, &route.about, group).detail(route.badges())
    };
    let written = written(cx);
    let mut rows = written.clone();
    rows.extend(template_rows(&written, |name| OWN.contains(&name), "SuperQode"));
    let vendors = routes::find("subscriptions").map(|it| it.rows(false)).unwrap_or_default();
    rows.extend(vendors.into_iter().map(|route| of_route(route, "Coding agents")));
    rows.extend(
        OPTIONAL.into_iter().filter_map(routes::find).map(|it| of_route(it, "Integrations")),
    );
    let remote = REMOTE.into_iter().filter_map(|id| Some((id, routes::find(id)?)));
    rows.extend(remote.map(|(id, route)| row(id, &route.name, &route.about, "Integrations")));
    let is_preset = |name: &str| all && !OWN.contains(&name) && !OPTIONAL.contains(&name);
    rows.extend(template_rows(&written, is_preset, "Presets"));
    let current = cx.session().await.current(Setting::Harness);
    let on_row = |suffix: &'static str| {
        Action::new(move |cx| async move {
            switch::switch(cx.clone(), format!("{}{suffix}", cx.value(ROW))).await
        })
    };
    let (title, hint, other) = match all {
        true => ("All harnesses", "fewer", "harness"),
        false => ("Harnesses", "all", "harness all"),
    };
    let show = |rows: &[Row]| {
        let picker =
            Picker::new(title, "The conversation goes with you. A fork leaves this one as it is.");
        let picker =
            picker.rows(rows.to_vec()).starting_at(&current).key('f', "fork", on_row(" --fork"));
        cx.show(picker.key('i', "inspect", Action::new(inspect)).key(
            'a',
            hint,
            Action::command(other).instead(),
        ));
    };
    show(&rows);
    let listed = detect::agents(cx).await?.into_iter();
    let listed = listed.filter(|(agent, is_here)| all || *is_here || agent.harness() == current);
    rows.extend(listed.map(|(agent, _)| {
        let row = row(&agent.harness(), &agent.name, agents::about(&agent), "ACP agents");
        let downloads = agent.is_downloaded_on_use() && row.id != current;
        if downloads { agents::downloading(row, &agent) } else { row }
    }));
    with_standings(cx, rows, &current, show).await
}

/// Shows the rows again as each one's state becomes known.
async fn with_standings(cx: &Cx, mut rows: Vec<Row>, current: &str, show: impl Fn(&[Row])) -> Done {
    let asked = rows.iter().enumerate().filter(|(_, row)| row.state.is_none());
    let asked: Vec<_> = asked.map(|(at, row)| (at, row.id.clone())).collect();
    asked.iter().for_each(|(at, _)| rows[*at].state = Some((Tone::Dim, "looking…".into())));
    let asked = asked.iter().map(|(at, name)| (*at, Standing::of_name(cx, name)));
    let mut answers = answers(asked).ready_chunks(rows.len().max(1));
    loop {
        show(&rows);
        let Some(known) = answers.next().await else { return Ok(()) };
        for (at, standing) in known {
            let carries = match &standing.facts {
                _ if standing.missing.is_some() => String::new(),
                Some(facts) => format!("{} It is told what was said so far.", facts.reach()),
                None => "It goes on with the whole conversation.".to_owned(),
            };
            let row = standing.mark(rows[at].clone());
            let is_current = row.id == current && standing.missing.is_none();
            rows[at] =
                if is_current { row.state(Tone::Good, "in use") } else { row.detail(carries) };
        }
    }
}

async fn inspect(cx: Cx) -> Done {
    let name = cx.value(ROW).to_owned();
    let loaded = switch::load(&cx, &name)?;
    let (spec, standing) = (&loaded.spec, Standing::of(&cx, &loaded).await);
    let policy = &spec.execution_policy;
    let mut lines = vec![summary(&cx, &loaded), spec.description.clone()];
    lines.extend(standing.missing.as_ref().map(ToString::to_string));
    lines.extend(standing.facts.as_ref().map(|facts| facts.reach()));
    if spec.is_native() {
        lines.extend([
            format!("Tools: {}", spec.tools().join(", ")),
            format!(
                "Approvals: {}. {}.",
                policy.approval_profile,
                policy.approval_profile.description()
            ),
            format!("Sandbox: {}", policy.sandbox),
        ]);
    }
    lines.extend(spec.model_policy.primary.as_ref().map(|model| format!("Model: {model}")));
    lines.push(format!("`superqode harness explain {name}` says all that it may do."));
    lines.retain(|line| !line.is_empty());
    let fork = Action::with(format!("{name} --fork"), switch::switch);
    let rows = [
        Row::new("Switch to it", "", Action::with(name.clone(), switch::switch)),
        Row::new("Switch in a fork", "This session stays as it is", fork),
        Row::back(),
    ];
    cx.show(Picker::new(&spec.name, lines.join("\n")).rows(rows));
    Ok(())
}

fn connecting(row: Row) -> Row {
    Row { action: Action::with(row.id.clone(), switch::connect_to), group: "", ..row }
}

pub fn presets(cx: &Cx) -> Done {
    let rows = template_rows(&written(cx), build::is_tuned, "").into_iter().map(connecting);
    cx.show(Picker::new("Tuned presets", "Settings for one family of models.").rows(rows));
    Ok(())
}

pub fn of_repository(cx: &Cx) -> Done {
    let own = written(cx).into_iter().filter(|row| row.group == OF_PROJECT);
    let rows: Vec<_> =
        own.map(|row| if row.state.is_some() { row } else { connecting(row) }).collect();
    let title = "This repository's harness";
    cx.show(match rows.is_empty() {
        false => Picker::new(title, "The specs that are checked in here.").rows(rows),
        true => Picker::new(title, "This repository has none.")
            .rows([Row::new("Build one", "", Action::command("connect build")), Row::back()]),
    });
    Ok(())
}

/// The harness keeps its limits, and only its backend changes.
pub async fn runtime(cx: Cx, id: String) -> Done {
    let session = cx.session().await;
    let (loaded, name) = (session.harness()?, session.current(Setting::Harness));
    let is_runtime = |id: &str| RUNTIMES.iter().any(|(known, _)| *known == id);
    let base = name.rsplit_once('@').filter(|(_, id)| is_runtime(id)).map_or(&*name, |it| it.0);
    let own = switch::load(&cx, base)?;
    // An agent's name, with no spec behind it, has no limits to take along.
    let is_bare = own.origin.source.path().is_none() && templates::load(&own.spec.name).is_err();
    let (base, is_native) = match is_bare {
        true => (switch::own_loop(&cx), true),
        false => (base.to_owned(), own.spec.is_native()),
    };
    let on =
        |id: &str| if id == BUILTIN && is_native { base.clone() } else { format!("{base}@{id}") };
    match id.to_lowercase().as_str() {
        "" | "list" => {}
        id if is_runtime(id) => return switch::switch(cx, on(id)).await,
        _ => {
            let slip = did_you_mean(&id, RUNTIMES.map(|(id, _)| id));
            return Err(Fault(format!("There is no such runtime.{slip} `:runtime` lists them.")));
        }
    }
    let rows = RUNTIMES.map(|(id, about)| row(&on(id), id, about, "")).into();
    let current = on(loaded.spec.backend().map_or(BUILTIN, Backend::name));
    let help = "What runs the loop. The harness keeps its limits, or refuses to run.";
    let show = |rows: &[Row]| {
        cx.show(Picker::new("Runtimes", help).rows(rows.to_vec()).starting_at(&current));
    };
    with_standings(&cx, rows, &current, show).await
}
