//! `superqode agents`: the ACP agents that have a name, and whether they run here.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Subcommand, ValueEnum};
use serde_json::{Value, json};

use super::{Failure, Outcome, print_json, print_table, say, tell, warn};
use crate::config::Env;
use crate::event::text::{command_line, counted};
use crate::session::agents;
use crate::session::external::acp::Probe;
use crate::session::external::key_named;
use crate::session::secret::Detector;
use crate::spec::agents::{Agent, Catalog, Tier};

#[derive(Subcommand)]
pub enum AgentsCommand {
    /// List the agents, the installed ones first
    List {
        /// Every agent here speaks ACP. `superqode runtime list` has the other harnesses
        #[arg(long, value_parser = ["acp", "external"], ignore_case = true)]
        protocol: Option<String>,
        /// Only those of this tier, and the installed ones
        #[arg(long, value_enum, default_value = "all", ignore_case = true)]
        tier: Wanted,
        /// Fetch the official registry's list first
        #[arg(long)]
        refresh: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say how to install an agent, log in to it and use it
    Show {
        agent: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check one agent, or all that are installed
    Doctor {
        agent: Option<String>,
        /// Also start it in an empty folder, and open a session. No prompt is sent
        #[arg(long)]
        live: bool,
        /// Seconds that it has for that
        #[arg(long, default_value = "30", value_parser = seconds)]
        timeout: Duration,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Wanted {
    Featured,
    Enterprise,
    All,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, above 0 and up to a day")
}

struct Health<'a> {
    agent: &'a Agent,
    /// Without its credentials.
    command: Option<String>,
    is_installed: bool,
    can_start: bool,
    live: Option<Probe>,
}

impl<'a> Health<'a> {
    fn of(agent: &'a Agent, secrets: &Detector, env: &Env, workspace: &Path) -> Self {
        let command = Some(command_line(&agent.command)).filter(|line| !line.is_empty());
        let command = command.map(|line| secrets.redact(&line));
        let can_start = agents::program(agent, env, workspace).is_some();
        let is_installed = agents::is_installed(agent, env, workspace);
        Self { agent, command, is_installed, can_start, live: None }
    }

    fn status(&self) -> &'static str {
        match &self.live {
            Some(Probe { error: Some(_), .. }) => "failed",
            Some(_) => "ready",
            None if self.is_installed => "installed",
            None if self.can_start => "downloads on use",
            None => "not installed",
        }
    }

    fn is_sound(&self) -> bool {
        self.can_start && self.live.as_ref().is_none_or(|live| live.error.is_none())
    }

    /// One key is enough, and a login may do without any.
    fn missing_keys(&self, env: &Env) -> &[String] {
        let keys = &self.agent.key_env;
        if keys.iter().any(|name| key_named(name, env).is_some()) { &[] } else { keys }
    }

    fn to_json(&self, env: &Env) -> Value {
        let agent = self.agent;
        json!({
            "id": agent.id,
            "short_name": agent.id,
            "name": agent.name,
            "description": agent.summary(),
            "author": agent.author,
            "url": agent.url,
            "protocol": "acp",
            "tier": agent.tier,
            "source": agent.source.to_string(),
            "harness": agent.harness(),
            "installed": self.is_installed,
            "status": self.status(),
            "command": self.command,
            "install": agent.install,
            "login": agent.login,
            "key_env_vars": agent.key_env,
            "missing_env_vars": self.missing_keys(env),
            "tested_version": agent.conduct.tested,
            "live": self.live,
        })
    }
}

pub async fn run(command: AgentsCommand, env: &Arc<Env>) -> Outcome {
    if matches!(command, AgentsCommand::List { refresh: true, .. }) {
        match agents::refresh(env).await {
            Ok(count) => tell(format_args!("The registry lists {}.", counted(count, "agent"))),
            Err(why) => warn(format_args!("the registry was not fetched: {why}.")),
        }
    }
    let (catalog, workspace) = (Catalog::load(env.home()), std::env::current_dir()?);
    catalog.warnings.iter().for_each(warn);
    let secrets = Detector::new(env);
    let health = |agent| Health::of(agent, &secrets, env, &workspace);
    match command {
        AgentsCommand::List { tier, json, .. } => {
            let mut all: Vec<_> = catalog.iter().map(health).collect();
            all.retain(|it| match tier {
                Wanted::Featured => it.is_installed || it.agent.tier == Tier::Featured,
                Wanted::Enterprise => it.is_installed || it.agent.tier == Tier::Enterprise,
                Wanted::All => true,
            });
            all.sort_by_key(|it| (!it.is_installed, it.agent.tier));
            if json { list_json(&all, env)? } else { list(&all, &catalog)? }
        }
        AgentsCommand::Show { agent, json } => {
            let health = health(catalog.get(&agent)?);
            if json { print_json(&health.to_json(env))? } else { show(&health, env, &workspace)? }
        }
        AgentsCommand::Doctor { agent, live, timeout, json } => {
            let mut all: Vec<_> = match &agent {
                Some(name) => vec![health(catalog.get(name)?)],
                None => catalog.iter().map(health).filter(|it| it.is_installed).collect(),
            };
            for health in all.iter_mut().filter(|it| live && it.can_start) {
                health.live = Some(agents::probe(health.agent, env, timeout).await);
            }
            doctor(&all, json, env)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list_json(all: &[Health], env: &Env) -> Result<(), Failure> {
    print_json(&all.iter().map(|health| health.to_json(env)).collect::<Vec<_>>())
}

fn list(all: &[Health], catalog: &Catalog) -> Result<(), Failure> {
    let row = |health: &Health| {
        let Agent { id, name, tier, .. } = health.agent;
        let install = health.agent.how_to_install().filter(|_| !health.is_installed);
        let (tier, status) = (tier.name().into(), health.status().into());
        [id.clone(), name.clone(), tier, status, install.unwrap_or_default()]
    };
    print_table(["ID", "NAME", "TIER", "STATUS", "INSTALL"], all.iter().map(row))?;
    let registry = match catalog.refreshed {
        Some(time) => {
            format!("The registry's list is of {}; --refresh renews it.", time.date_naive())
        }
        None => "--refresh adds the official registry's agents.".into(),
    };
    say(format_args!("\nUse one with `superqode --harness acp:ID`. {registry}"))
}

fn show(health: &Health, env: &Arc<Env>, workspace: &Path) -> Result<(), Failure> {
    let agent = health.agent;
    say(format_args!("{} ({})\n{}\n", agent.name, agent.id, agent.summary()))?;
    let keys = Some(agent.key_env.join(" or ")).filter(|keys| !keys.is_empty());
    let tested = agent.conduct.tested.as_ref().map(|version| format!("version {version}"));
    let facts = [
        ("Status", Some(health.status().into())),
        ("Author", agent.author.clone()),
        ("URL", agent.url.clone()),
        ("Protocol", Some("ACP".into())),
        ("Source", Some(agent.source.to_string())),
        ("Install", agent.install.clone()),
        ("Log in", agent.login.clone()),
        ("Key", keys),
        ("Command", health.command.clone()),
        ("Policy", agents::reach(agent, env, workspace)),
        ("Tested", Some(tested.unwrap_or_else(|| "no".into()))),
        ("Use", Some(format!("superqode --harness {}", agent.harness()))),
    ];
    let mut known = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
    known.try_for_each(|(name, value)| say(format_args!("{name:<9} {value}")))
}

fn doctor(all: &[Health], json: bool, env: &Env) -> Result<(), Failure> {
    let print = |health: &Health| {
        say(format_args!("{}: {}", health.agent.id, health.status()))?;
        let findings = findings(health, env);
        findings.iter().flat_map(|it| it.lines()).try_for_each(|it| say(format_args!("  {it}")))
    };
    if json { list_json(all, env) } else { all.iter().try_for_each(print) }?;
    let broken: Vec<_> = all.iter().filter(|it| !it.is_sound()).map(|it| &*it.agent.id).collect();
    match broken.as_slice() {
        [] if all.is_empty() => {
            Err(Failure::new("No agent is installed. `superqode agents list` says how to get one."))
        }
        [] => Ok(()),
        broken => Err(Failure::new(format!("Not ready: {}.", broken.join(", ")))),
    }
}

fn findings(health: &Health, env: &Env) -> Vec<String> {
    let (agent, live) = (health.agent, health.live.as_ref());
    let install = agent.how_to_install().filter(|_| !health.can_start);
    let keys = Some(health.missing_keys(env).join(" or ")).filter(|it| !it.is_empty());
    let model = |live: &Probe| Some(format!("{} (of {})", live.model.as_ref()?, live.models.len()));
    let findings = [
        ("command", Some(health.command.clone().unwrap_or_else(|| "none is known".into()))),
        ("install", install),
        (
            "key",
            keys.filter(|_| live.is_none())
                .map(|it| format!("no {it}, so it depends on its own login")),
        ),
        ("version", live.and_then(|live| live.version.clone())),
        ("model", live.and_then(model)),
        ("error", live.and_then(|live| live.error.clone())),
    ];
    findings.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect()
}
