//! What is usable on this machine: agents, model servers, keys, and other agents' files.

use futures::future::join_all;

use super::connect;
use super::desk::{Action, Cx, Fault};
use super::picker::Row;
use crate::config::Env;
use crate::event::text::counted;
use crate::model::discover::{self, Running};
use crate::model::provider::{Engine, Kind, Provider, Providers};
use crate::model::{Choice, Models};
use crate::session::agents::is_installed;
use crate::session::author;
use crate::spec::agents::{Agent, Catalog};
use crate::spec::routes::{self, Target};

/// More than these are named by their number.
const MOST_AGENTS: usize = 3;

pub struct Server {
    pub id: String,
    pub name: String,
    pub models: usize,
    /// The one to take for coding, as `provider/model`.
    pub best: Option<String>,
    pub can_download: bool,
}

impl Server {
    fn of(running: &Running) -> Self {
        let Running { provider, survey, .. } = running;
        let best = discover::best(std::slice::from_ref(running));
        Self {
            id: provider.id.clone(),
            name: provider.name.clone(),
            models: survey.models.len(),
            best: best.map(|(_, served)| Choice::new(&provider.id, &served.info.id).reference()),
            can_download: survey.engine == Some(Engine::Ollama),
        }
    }

    pub fn row(&self) -> Row {
        let name = format!("{} ({})", self.name, counted(self.models, "model"));
        Row::new(name, "", Action::command(format!("connect local {}", self.id)))
    }
}

pub async fn servers(cx: &Cx) -> Result<Vec<Server>, Fault> {
    let (providers, models) = (Providers::load(cx.env())?, Models::new(cx.env().clone()));
    Ok(discover::running(&providers, models.http(), cx.env())
        .await
        .iter()
        .map(Server::of)
        .collect())
}

/// The hosted providers that have a key, each with where the key is.
pub fn keys(env: &std::sync::Arc<Env>) -> Result<Vec<(Provider, String)>, Fault> {
    let providers = Providers::load(env)?;
    let hosted = providers.iter().filter(|provider| provider.kind == Kind::Hosted);
    Ok(hosted.filter_map(|it| Some((it.clone(), it.check(env).ok()??))).collect())
}

/// The catalog, and whether each agent is installed.
pub async fn agents(cx: &Cx) -> Result<Vec<(Agent, bool)>, Fault> {
    cx.off_thread(|setup, project| {
        let catalog = Catalog::load(setup.env.home());
        catalog.iter().map(|it| (it.clone(), is_installed(it, &setup.env, &project))).collect()
    })
    .await
}

/// Each starts as it does in a shell, on its own settings.
pub async fn installed_agents(cx: &Cx) -> Result<Vec<Row>, Fault> {
    let installed = agents(cx).await?.into_iter().filter(|(_, is_installed)| *is_installed);
    let row = |(agent, _): (Agent, bool)| {
        let action = Action::command(format!("connect acp {}", agent.id));
        Row::new(agent.name, "Installed; it keeps its own loop and sign-in", action)
    };
    Ok(installed.map(row).collect())
}

/// The vendors' programs that we drive by a protocol of their own, and that are ready.
pub async fn vendor_programs(cx: &Cx) -> Vec<Row> {
    let is_program = |route: &&routes::Route| {
        matches!(route.target, Target::Runtime(_)) && !route.asks_for_a_model()
    };
    let look = |route: &'static routes::Route| async move {
        let action = Action::command(format!("connect {}", route.id));
        let is_ready = connect::standing(cx, route).await.missing.is_none();
        is_ready.then(|| Row::new(&route.name, format!("Installed. {}", route.about), action))
    };
    join_all(routes::all().iter().filter(is_program).map(look))
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// What can be found without asking a server or a program.
pub async fn at_hand(cx: &Cx) -> Result<Vec<Row>, Fault> {
    let link = |name: String, line: &str| Row::new(name, "", Action::command(line));
    let mut finds = installed_agents(cx).await?;
    if finds.len() > MOST_AGENTS + 1 {
        let more = finds.split_off(MOST_AGENTS).len();
        finds.push(link(format!("{more} more agents"), "connect acp"));
    }
    finds.extend(match keys(cx.env())?.as_slice() {
        [] => None,
        [(only, _)] => {
            Some(link(format!("{} key", only.name), &format!("connect byok {}", only.id)))
        }
        keys => Some(link(counted(keys.len(), "API key"), "connect byok")),
    });
    finds.extend(match author::sources(&cx.project()).as_slice() {
        [] => None,
        [only] => Some(link((*only).into(), "connect build-import")),
        [first, rest @ ..] => {
            Some(link(format!("{first} +{}", rest.len()), "connect build-import"))
        }
    });
    Ok(finds)
}
