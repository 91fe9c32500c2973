//! The picker of ACP agents, and the cards of harnesses that we only point to.

use chrono::Utc;

use super::desk::{Action, Cx, Done, Fault};
use super::picker::{Picker, Row, Tone};
use super::{detect, switch};
use crate::session::agents::refresh;
use crate::spec::agents::{Agent, Catalog, Tier};
use crate::spec::routes::{Card, Route};

pub async fn open(cx: Cx, word: String) -> Done {
    match word.to_lowercase().as_str() {
        "" | "featured" => list(&cx, Tier::Featured).await,
        "enterprise" => list(&cx, Tier::Enterprise).await,
        "all" if is_fresh(&cx) => list(&cx, Tier::All).await,
        "all" | "refresh" => everything(&cx).await,
        _ => {
            let name = Catalog::load(cx.env().home()).get(&word)?.harness();
            switch::connect_to(cx, name).await
        }
    }
}

fn is_fresh(cx: &Cx) -> bool {
    let fetched = Catalog::load(cx.env().home()).refreshed;
    fetched.is_some_and(|then| (0..60).contains(&(Utc::now() - then).num_minutes()))
}

/// What we have is shown while the registry is asked for more.
async fn everything(cx: &Cx) -> Done {
    list(cx, Tier::All).await?;
    cx.busy("Asking the ACP registry for more…");
    match refresh(cx.env()).await {
        Ok(_) => list(cx, Tier::All).await,
        Err(why) => {
            cx.status(format!("The registry gave nothing new: {why}"));
            Ok(())
        }
    }
}

async fn list(cx: &Cx, tier: Tier) -> Done {
    let title = match tier {
        Tier::Featured => "ACP agents",
        Tier::Enterprise => "ACP agents for enterprises",
        Tier::All => "All ACP agents",
    };
    let picker = || Picker::new(title, "Each keeps its own loop, model and sign-in.").searching();
    if !cx.has_shown() {
        cx.show(picker());
    }
    let mut agents = detect::agents(cx).await?;
    agents.retain(|(agent, is_installed)| *is_installed || [agent.tier, Tier::All].contains(&tier));
    agents.sort_by_key(|(_, is_installed)| !is_installed);
    let link = |name, about, word| {
        Row::new(name, about, Action::command(format!("connect acp {word}"))).group("More")
    };
    let more = [
        link("Enterprise agents", "Augment, Devin, Factory and others", "enterprise"),
        link("All agents", "The whole catalog, and the live registry", "all"),
    ];
    let rows = agents.iter().map(|(agent, is_installed)| row(agent, *is_installed));
    cx.show(picker().rows(rows).rows(more.into_iter().filter(|_| tier == Tier::Featured)));
    Catalog::load(cx.env().home()).warnings.into_iter().next().map_or(Ok(()), |it| Err(Fault(it)))
}

pub fn about(agent: &Agent) -> &str {
    agent.description.lines().next().or(agent.author.as_deref()).unwrap_or_default()
}

pub fn downloading(row: Row, agent: &Agent) -> Row {
    let command = agent.command.join(" ");
    row.state(Tone::Warn, "downloads").detail(format!("The first prompt runs: {command}"))
}

fn row(agent: &Agent, is_installed: bool) -> Row {
    let action = Action::command(format!("connect acp {}", agent.id));
    let row = Row::new(&agent.name, about(agent), action).id(&agent.id);
    let row = match agent.how_to_install() {
        _ if is_installed => row.group("Installed").state(Tone::Good, "ready"),
        _ if agent.is_downloaded_on_use() => downloading(row.group("Not installed"), agent),
        how => row
            .group("Not installed")
            .state(Tone::Warn, "needs setup")
            .detail(how.map(|how| format!("To install: {how}")).unwrap_or_default()),
    };
    row.detail(format!(":connect acp {}", agent.id))
}

pub fn card(cx: &Cx, route: &Route, card: &Card) -> Done {
    let catalog = Catalog::load(cx.env().home());
    let agent = card.agent.as_deref().map(|id| catalog.get(id)).transpose()?;
    let install = card.install.as_ref().or(agent.and_then(|agent| agent.install.as_ref()));
    let key = match route.key_env.first() {
        Some(variable) => {
            format!("Give it a key in {variable}, or a local model, in its own settings.")
        }
        None => "Give it a key or a local model in its own settings.".to_owned(),
    };
    let lines = [
        Some(route.badges()),
        Some(key),
        agent.is_none().then(|| "SuperQode does not start its loop.".to_owned()),
        install.map(|command| format!("Install it with: {command}")),
        card.url.clone().or(agent.and_then(|agent| agent.url.clone())),
    ];
    let installed = Action::new(|cx| async move {
        cx.status("The command has finished.");
        Ok(())
    });
    let start = agent.map(|agent| {
        let action = Action::command(format!("connect acp {}", agent.id));
        Row::new("Start it over ACP", "On the settings that it has", action)
    });
    let text = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let rows = install.map(|it| switch::install_rows(it, &installed)).unwrap_or_default();
    cx.show(Picker::new(&route.name, text).rows(rows).rows(start).rows([Row::back()]));
    Ok(())
}
