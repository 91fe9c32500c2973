//! `:connect`: walks the table of routes.

use futures::StreamExt;

use super::commands::first_word;
use super::desk::{Action, Cx, Done, Fault, answers};
use super::picker::{Finds, Picker, Row, Tone};
use super::switch::{self, Standing};
use super::{agents, build, detect, harness, hosted, local, remote};
use crate::config::UserConfig;
use crate::event::text::{did_you_mean, one_line};
use crate::model::provider::Providers;
use crate::spec::routes::{self, MODEL_SOURCE, ROOT, Route, Target, View};

pub fn ids() -> impl Iterator<Item = (&'static str, &'static Route)> {
    let routes = routes::all().iter().filter(|route| route.id != ROOT);
    routes.flat_map(|route| route.names().map(move |name| (name, route)))
}

/// Whether `--connect` can start from these words. If not, the error lists the ids.
pub fn check_route(words: &str) -> Result<(), String> {
    let all = || ids().map(|(id, _)| id).collect::<Vec<_>>().join(", ");
    parse(words).map(drop).map_err(|Fault(why)| format!("{why}\n\nThe routes are: {}.", all()))
}

fn parse(words: &str) -> Result<(&'static Route, &str), Fault> {
    let (id, rest) = first_word(words);
    let Some(route) = routes::find(if id.is_empty() { ROOT } else { id }) else {
        let slip = did_you_mean(id, ids().map(|(id, _)| id));
        return Err(Fault(format!("There is no route `{}`.{slip}", one_line(id, 60))));
    };
    let most = match route.target {
        Target::View(View::Local | View::Byok) => 2,
        Target::View(View::Acp | View::A2a | View::Uhp) | Target::Provider(_) => 1,
        _ => 0,
    };
    match rest.split_whitespace().nth(most) {
        Some(word) => Err(Fault(format!("`{id}` does not take `{}`.", one_line(word, 60)))),
        None => Ok((route.followed(), rest)),
    }
}

pub async fn open(cx: Cx, words: String) -> Done {
    let (route, rest) = parse(&words)?;
    let rest = rest.to_owned();
    match &route.target {
        Target::Rows(_) if route.id == ROOT => root(&cx, route).await,
        Target::Rows(_) | Target::Route(_) => screen(&cx, route).await,
        Target::Harness(_) | Target::Agent(_) | Target::Runtime(_) => to_harness(cx, route).await,
        Target::Provider(id) => hosted::provider(cx, format!("{id} {rest}")).await,
        Target::Card(card) => agents::card(&cx, route, card),
        Target::View(View::Acp) => agents::open(cx, rest).await,
        Target::View(View::A2a) => remote::a2a(cx, rest).await,
        Target::View(View::Uhp) => remote::uhp(cx, rest).await,
        Target::View(View::Local) => local::open(cx, rest).await,
        Target::View(View::Byok) => hosted::open(cx, rest).await,
        Target::View(View::Presets) => harness::presets(&cx),
        Target::View(View::Repo) => harness::of_repository(&cx),
        Target::View(View::Import) => build::import(cx).await,
        Target::View(View::Preset) => build::templates(&cx, "Preset", build::preset),
        Target::View(View::Wizard) => build::templates(&cx, "Wizard", build::wizard),
        Target::View(View::Blank) => build::blank(cx).await,
    }
}

fn rows_of(cx: &Cx, screen: &Route) -> Vec<&'static Route> {
    let config = UserConfig::load(cx.env()).ok();
    let menu =
        cx.env().get("SUPERQODE_CONNECT_MENU").or(config.as_ref().and_then(|it| it.connect_menu()));
    screen.rows(menu.is_some_and(|menu| menu.trim().eq_ignore_ascii_case("v2")))
}

fn row(route: &Route, standing: Option<&Standing>) -> Row {
    let row = Row::new(&route.name, &route.about, Action::command(format!("connect {}", route.id)));
    let row = row.id(&route.id).detail(route.followed().badges());
    let row = match standing {
        Some(standing) => standing.mark(row),
        None if matches!(route.target, Target::Card(_)) => row.state(Tone::Dim, "setup card"),
        None if has_standing(route) => row.state(Tone::Dim, "looking…"),
        None => row,
    };
    row.detail(format!(":connect {}", route.id))
}

fn has_standing(route: &Route) -> bool {
    route.followed().is_external() || matches!(route.target, Target::Provider(_))
}

pub async fn standing(cx: &Cx, route: &Route) -> Standing {
    let route = route.followed();
    if let Target::Provider(id) = &route.target {
        let checked = Providers::load(cx.env()).map_err(Into::into);
        let checked = checked.and_then(|providers| providers.get(id)?.check(cx.env()));
        return checked.map_or_else(Standing::lacking, |_| Standing::default());
    }
    Standing::of_name(cx, &switch::name_of(cx, route)).await
}

async fn root(cx: &Cx, root: &Route) -> Done {
    let rows: Vec<_> = rows_of(cx, root).into_iter().map(|route| row(route, None)).collect();
    let show = |finds| {
        let picker = Picker::new(&root.name, &root.about).rows(rows.clone());
        cx.show(Picker { finds: Some(finds), ..picker });
    };
    show(Finds::Looking(Vec::new()));
    let mut finds = detect::at_hand(cx).await?;
    show(Finds::Looking(finds.clone()));
    let (servers, runtimes) = futures::join!(detect::servers(cx), detect::vendor_programs(cx));
    finds.extend(servers?.iter().map(detect::Server::row).chain(runtimes));
    show(Finds::All(finds));
    Ok(())
}

/// The rows are there at once, and each gets its state when that is known.
async fn screen(cx: &Cx, screen: &Route) -> Done {
    let routes = rows_of(cx, screen);
    let mut rows: Vec<_> = routes.iter().map(|route| row(route, None)).collect();
    let asked = routes.iter().enumerate().filter(|(_, route)| has_standing(route));
    let mut answers = answers(asked.map(|(at, route)| (at, standing(cx, route))));
    loop {
        cx.show(Picker::new(&screen.name, &screen.about).rows(rows.clone()));
        let Some((at, standing)) = answers.next().await else { return Ok(()) };
        rows[at] = row(routes[at], Some(&standing));
    }
}

async fn to_harness(mut cx: Cx, route: &'static Route) -> Done {
    let name = switch::name_of(&cx, route);
    let again = Action::command(format!("connect {}", route.id));
    let Some(ready) = switch::check(&cx, &name, again).await? else { return Ok(()) };
    if !route.asks_for_a_model() {
        return switch::connect(&cx, &ready).await;
    }
    cx.via = Some(route);
    let sources = routes::find(MODEL_SOURCE).map(|it| it.rows(false)).unwrap_or_default();
    let current = switch::working_model(&cx, &*cx.session().await).map(|model| {
        Row::new("Keep the model", &model, Action::with(model.clone(), switch::use_model))
            .id("keep")
    });
    let rows = sources.into_iter().map(|source| row(source, None)).chain(current);
    let title = format!("A model for {}", route.name);
    cx.show(Picker::new(title, "Where should it run?").rows(rows).starting_at("keep"));
    Ok(())
}
