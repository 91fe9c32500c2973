//! `superqode auth`: the key store.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use clap::Subcommand;
use serde_json::json;

use super::{Failure, Outcome, print_json, print_table, say, tell, warn};
use crate::config::{Env, KeyStore};
use crate::event::text::did_you_mean;
use crate::model::provider::{Provider, Providers};

const LONGEST_KEY: usize = 16 << 10;

#[derive(Subcommand)]
pub enum AuthCommand {
    /// Store a provider's API key, typed unseen or read from stdin
    Login { provider: String },
    /// Show which providers have a stored key
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a provider's stored key
    Logout { provider: String },
}

pub fn run(command: AuthCommand, env: &Env) -> Outcome {
    let (store, providers) = (KeyStore::load(env)?, Providers::load(env)?);
    match command {
        AuthCommand::Login { provider } => login(providers.get(&provider)?, &store, env)?,
        AuthCommand::List { json } => list(&store, json)?,
        AuthCommand::Logout { provider } => logout(&provider, &providers, &store, env)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn login(provider: &Provider, store: &KeyStore, env: &Env) -> Result<(), Failure> {
    let id = &provider.id;
    // A key that our loop has no use for may be an agent's.
    if let Some(card) = provider.card.as_ref().filter(|_| provider.key_env.is_empty()) {
        return Err(Failure::new(format!("{id} cannot run here. {card}")));
    }
    if !provider.takes_key() {
        return Err(Failure::new(format!("{id} takes no API key. {}", provider.key_help())));
    }
    provider.store_key(&read_key(provider)?, store)?;
    say(format_args!("Stored the key for {id} in {}.", store.path().display()))?;
    if let Some(variable) = provider.key_variable(env) {
        warn(format_args!("{variable} is set, and is used instead of the stored key."));
    }
    match &provider.card {
        Some(card) => say(card),
        None => say(format_args!("`superqode providers doctor {id} --live` tries it.")),
    }
}

fn read_key(provider: &Provider) -> Result<String, Failure> {
    let typed = if io::stdin().is_terminal() {
        provider.docs_url.iter().for_each(|url| tell(format_args!("Get a key at {url}")));
        rpassword::prompt_password("API key (not shown): ")?
    } else {
        let mut bytes = Vec::new();
        io::stdin().take(LONGEST_KEY as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > LONGEST_KEY {
            return Err(Failure::new("The input is over the limit of 16 KiB for a key."));
        }
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    };
    Ok(typed)
}

fn list(store: &KeyStore, json: bool) -> Result<(), Failure> {
    let rows: Vec<_> = store
        .entries()
        .map(|(id, kind)| [id.into(), kind.into(), store.key(id).map(start).unwrap_or_default()])
        .collect();
    if json {
        let entry = |[id, kind, key]: &[String; 3]| json!({"provider": id, "type": kind, "key_prefix": key});
        return print_json(&rows.iter().map(entry).collect::<Vec<_>>());
    }
    if rows.is_empty() {
        return say("No key is stored. `superqode auth login PROVIDER` stores one.");
    }
    print_table(["PROVIDER", "TYPE", "KEY"], rows)
}

/// Enough to tell two keys apart, and never more than a quarter of one.
fn start(key: &str) -> String {
    key.chars().take((key.chars().count() / 4).min(8)).chain(['…']).collect()
}

/// The store may hold providers that only the Python edition knows.
fn logout(name: &str, providers: &Providers, store: &KeyStore, env: &Env) -> Result<(), Failure> {
    let provider = providers.find(name);
    let stored = || store.entries().map(|(id, _)| id);
    let id = stored().find(|id| *id == name || provider.is_some_and(|it| it.id == *id));
    let id = id.ok_or_else(|| {
        Failure::new(format!("No key is stored for `{name}`.{}", did_you_mean(name, stored())))
    })?;
    store.remove(id)?;
    if let Some(variable) = provider.and_then(|provider| provider.key_variable(env)) {
        warn(format_args!("{variable} is still set, so {id} still has a key."));
    }
    say(format_args!("Removed the key for {id}."))
}
