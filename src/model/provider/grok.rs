//! The Grok CLI's sign-in, used in the way that xAI documents for other programs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::FutureExt;
use serde_json::{Map, Value};

use super::{Credential, SetupError, find_program, run_program};
use crate::config::Env;
use crate::model::route::Auth;

pub(super) const HELP: &str = "Install the Grok CLI and run `grok login`.";

/// The CLI renews the file, so it is read for each request. Spending its refresh token would
/// sign the CLI out.
pub(super) fn credential(env: &Env) -> Result<Credential, SetupError> {
    let path = env.home().unwrap_or(Path::new("/")).join(".grok/auth.json");
    token(&path).and_then(|_| program(env)).map_err(SetupError::NotReady)?;
    let source = Some(path.display().to_string());
    let lookup = move || std::future::ready(token(&path)).boxed();
    Ok(Credential { auth: Auth::Token(Arc::new(lookup)), source })
}

pub(super) async fn headers(
    model: Option<&str>,
    env: &Env,
) -> Result<Vec<(String, String)>, String> {
    let printed = run_program(&program(env)?, &["--version"], env).await?;
    let version = printed.split_whitespace().find(|word| word.starts_with(char::is_numeric));
    let version = version.ok_or("`grok --version` printed no version.")?;
    let headers = [("x-xai-token-auth", "xai-grok-cli"), ("x-grok-client-version", version)];
    let headers = headers.into_iter().chain(model.map(|model| ("x-grok-model-override", model)));
    Ok(headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn program(env: &Env) -> Result<PathBuf, String> {
    let installed = || Some(env.home()?.join(".grok/bin/grok")).filter(|path| path.is_file());
    let found = find_program("grok", env).or_else(installed);
    found.ok_or_else(|| format!("`grok` is not on PATH. {HELP}"))
}

fn token(path: &Path) -> Result<String, String> {
    let absent = |cause: &dyn ToString| {
        format!("There is no Grok sign-in in {} ({}). {HELP}", path.display(), cause.to_string())
    };
    let bytes = std::fs::read(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("There is no Grok sign-in. {HELP}"),
        _ => absent(&error),
    })?;
    let scopes: Map<String, Value> =
        serde_json::from_slice(&bytes).map_err(|error| absent(&error))?;
    // The file can also hold a metered API key, under a scope that is no issuer's URL.
    let sign_ins = scopes.iter().filter(|(scope, _)| scope.starts_with("https://"));
    let tokens = sign_ins.filter_map(|(_, entry)| Some((expiry(entry), entry["key"].as_str()?)));
    match tokens.max() {
        Some((until, key)) if until > Utc::now() => Ok(key.to_owned()),
        Some(_) => Err("The Grok sign-in has expired. Run `grok login`.".to_owned()),
        None => Err(absent(&"it holds no token")),
    }
}

/// Without a readable expiry, the server decides.
fn expiry(entry: &Value) -> DateTime<Utc> {
    let stated = match &entry["expires_at"] {
        Value::String(text) => text.parse().ok(),
        other => other.as_i64().and_then(DateTime::from_timestamp_secs),
    };
    stated.unwrap_or(DateTime::<Utc>::MAX_UTC)
}
