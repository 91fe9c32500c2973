//! `superqode providers`: which routes to a model work here, and how to set one up.

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Subcommand, ValueEnum};
use futures::future::join_all;
use serde_json::{Value, json};

use super::models::{Row, print_models};
use super::{Failure, Outcome, print_json, print_table, say};
use crate::config::Env;
use crate::event::text::counted;
use crate::model::catalog::Catalog;
use crate::model::provider::{Kind, Provider, Providers, SetupError};
use crate::model::{Models, NO_MODEL_HELP, discover};
use crate::net::Http;

const EXAMPLES: usize = 8;

#[derive(Subcommand)]
pub enum ProvidersCommand {
    /// List every provider, and whether it is ready
    List {
        /// Only those that are ready
        #[arg(long)]
        configured: bool,
        /// Only those of this kind
        #[arg(long, value_enum)]
        category: Option<Category>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check one provider, or all that are set up
    Doctor {
        provider: Option<String>,
        /// Also ask hosted providers for their models, which tries the key and costs nothing
        #[arg(long)]
        live: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say how to set a provider up
    Guide {
        provider: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Category {
    Local,
    #[value(alias = "byok")]
    Hosted,
    Plan,
}

impl From<Kind> for Category {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Local => Self::Local,
            Kind::Hosted => Self::Hosted,
            Kind::Plan | Kind::Credits => Self::Plan,
        }
    }
}

struct Health<'a> {
    provider: &'a Provider,
    /// Somebody has set it up, so that it is a fault if it does not work.
    expected: bool,
    /// What was found, or what is missing.
    state: Result<String, SetupError>,
}

impl<'a> Health<'a> {
    /// A local server is always asked: an address alone says nothing.
    async fn of(provider: &'a Provider, live: bool, http: &Http, env: &Arc<Env>) -> Self {
        let checked = provider.check(env);
        let expected = match &checked {
            Ok(_) if provider.kind == Kind::Local => provider.address_variable(env).is_some(),
            Ok(_) => true,
            Err(error) => matches!(error, SetupError::Invalid(_)),
        };
        let state = async {
            let key = checked?.map(|source| format!("key from {source}"));
            let mut found = None;
            if provider.kind == Kind::Local || (live && provider.lists_models()) {
                let server = discover::find(provider, None, http, env).await;
                let server = server.map_err(|error| provider.explain(error))?;
                let models = counted(server.survey.models.len(), "model");
                found = Some(format!("{models} at {}", server.endpoint.address));
            } else if live {
                provider.try_sign_in(env).await?;
            }
            let facts: Vec<_> = found.into_iter().chain(key).collect();
            Ok(if facts.is_empty() { "needs no key".to_owned() } else { facts.join(", ") })
        };
        Self { provider, expected, state: state.await }
    }

    fn detail(&self) -> String {
        self.state.clone().unwrap_or_else(|error| error.to_string())
    }

    fn status(&self) -> &'static str {
        match &self.state {
            Ok(_) => "ready",
            Err(_) if self.provider.card.is_some() => "unavailable",
            Err(_) => "needs setup",
        }
    }

    /// The detail, cut to what a table has room for.
    fn brief(&self, env: &Env) -> String {
        let provider = self.provider;
        let detail = provider.card.clone().unwrap_or_else(|| self.detail());
        let asks_for = |name: &&String| env.get(name).is_none() && detail.contains(*name);
        match provider.key_env.first().filter(asks_for) {
            Some(variable) if provider.kind != Kind::Local && self.state.is_err() => {
                format!("no key: {variable}")
            }
            _ => detail.split(". ").next().unwrap_or_default().trim_end_matches('.').into(),
        }
    }

    fn to_json(&self, env: &Env) -> Value {
        let provider = self.provider;
        json!({
            "id": provider.id,
            "provider": provider.id,
            "name": provider.name,
            "kind": provider.kind,
            "billing": provider.kind.billing(),
            "ready": self.state.is_ok(),
            "configured": self.state.is_ok(),
            "status": self.status(),
            "detail": self.detail(),
            "base_url": provider.address(env).ok().map(|address| address.to_string()),
            "base_url_env": provider.base_url_env.first(),
            "required_env_vars": provider.key_env,
            "docs_url": provider.docs_url,
        })
    }
}

pub async fn run(command: ProvidersCommand, env: Arc<Env>) -> Outcome {
    let (providers, models) = (Providers::load(&env)?, Models::new(env.clone()));
    let named = |name: &Option<String>| match name {
        Some(name) => providers.get(name).map(|provider| vec![provider]),
        None => Ok(providers.iter().collect()),
    };
    let examine = async |chosen: Vec<_>, live| {
        join_all(chosen.into_iter().map(|it| Health::of(it, live, models.http(), &env))).await
    };
    match command {
        ProvidersCommand::List { configured, category, json } => {
            let wanted = |it: &&Provider| category.is_none_or(|wanted| wanted == it.kind.into());
            let mut all = examine(providers.iter().filter(wanted).collect(), false).await;
            all.retain(|health| !configured || health.state.is_ok());
            list(&all, json, &env)?;
        }
        ProvidersCommand::Doctor { provider, live, json } => {
            doctor(&examine(named(&provider)?, live).await, json, &env)?;
        }
        ProvidersCommand::Guide { provider, json } => guide(&named(&provider)?, json, &env)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(all: &[Health], json: bool, env: &Env) -> Result<(), Failure> {
    if json {
        return print_json(&all.iter().map(|health| health.to_json(env)).collect::<Vec<_>>());
    }
    let row = |health: &Health| {
        let Provider { id, name, kind, .. } = health.provider;
        [id.clone(), name.clone(), kind.billing().into(), health.status().into(), health.brief(env)]
    };
    print_table(["ID", "NAME", "BILLING", "STATUS", "DETAIL"], all.iter().map(row))
}

fn doctor(all: &[Health], json: bool, env: &Env) -> Result<(), Failure> {
    let matters = |health: &&Health| all.len() == 1 || health.expected || health.state.is_ok();
    let shown: Vec<_> = all.iter().filter(matters).collect();
    if json {
        list(all, json, env)?;
    } else {
        for health in &shown {
            let (id, billing) = (&health.provider.id, health.provider.kind.billing());
            say(format_args!("{id} ({billing}): {}. {}", health.status(), health.detail()))?;
        }
    }
    let broken = shown.iter().filter(|health| health.state.is_err());
    match broken.map(|health| health.provider.id.as_str()).collect::<Vec<_>>().as_slice() {
        [] if shown.is_empty() => Err(Failure::new(
            "No provider is ready. `superqode providers guide` says how to start.",
        )),
        [] => Ok(()),
        broken => Err(Failure::new(format!("Not ready: {}.", broken.join(", ")))),
    }
}

fn guide(chosen: &[&Provider], json: bool, env: &Env) -> Result<(), Failure> {
    let catalog = Catalog::load(env);
    let examples = |provider| {
        let mut models = catalog.models(provider);
        models.retain(|model| model.tools == Some(true) && !model.deprecated);
        // Names count up, so the last are mostly the newest.
        models.into_iter().rev().take(EXAMPLES).map(|info| Row::new(provider, info)).collect()
    };
    if json {
        let entry = |&provider| {
            let (Provider { id, name, docs_url, kind, .. }, models): (_, Vec<_>) =
                (provider, examples(provider));
            let models: Vec<_> = models.iter().map(Row::to_json).collect();
            json!({"provider": id, "name": name, "billing": kind.billing(),
                "setup": steps(provider, env), "docs_url": docs_url, "models": models})
        };
        return print_json(&chosen.iter().map(entry).collect::<Vec<_>>());
    }
    let &[provider] = chosen else {
        let (_, ways) = NO_MODEL_HELP.split_once("\n\n").unwrap_or_default();
        return say(format_args!("{ways}\n`superqode providers guide PROVIDER` has its steps."));
    };
    say(format_args!("{} ({}): {}", provider.name, provider.id, provider.kind.billing()))?;
    provider.docs_url.iter().try_for_each(say)?;
    say("")?;
    (1..).zip(steps(provider, env)).try_for_each(|(n, step)| say(format_args!("{n}. {step}")))?;
    let examples: Vec<_> = examples(provider);
    if examples.is_empty() {
        return Ok(());
    }
    say("")?;
    print_models(&examples)
}

fn steps(provider: &Provider, env: &Env) -> Vec<String> {
    let id = &provider.id;
    if let Some(card) = &provider.card {
        return vec![card.clone()];
    }
    let address = provider.address(env).err().map(|error| error.to_string());
    let access = match provider.kind {
        Kind::Local => provider.start.as_ref().and_then(|_| provider.connect_help()),
        _ => Some(provider.key_help()),
    };
    let usage = [
        format!("Choose a model from `superqode models --provider {id}`."),
        format!("Pick it in your editor, or pass `--model {id}/MODEL`."),
    ];
    address.into_iter().chain(access).chain(usage).collect()
}
