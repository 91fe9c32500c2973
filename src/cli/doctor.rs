//! `harness doctor`: whether a harness can run here, and what to do if not.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::json;

use super::duties::{duties, missing_programs, sandbox_in_force, servers_in_use};
use super::spec::{InspectRun, current_workspace};
use super::{Failure, Outcome, print_json, say};
use crate::config::Env;
use crate::event::{Emit, Event, Shared, Sink};
use crate::host::sandbox::{self, Support};
use crate::model::provider::{Providers, SetupError};
use crate::model::{Models, Pins, discover};
use crate::session::external::{Control, Facts, Setting};
use crate::session::instructions;
use crate::session::library::Library;
use crate::session::trust::{Review, review};
use crate::spec::{Ability, Loaded, SandboxMode, Spec};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    /// No run can start.
    Error,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    message: String,
    fix: Option<&'static str>,
}

impl Status {
    fn of(self, name: &'static str, message: impl Into<String>) -> Check {
        Check { name, status: self, message: message.into(), fix: None }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Check {
    fn fix(self, fix: &'static str) -> Self {
        Self { fix: Some(fix), ..self }
    }
}

pub async fn doctor(args: &InspectRun, env: &Arc<Env>) -> Outcome {
    let workspace = current_workspace()?;
    let checks = match args.harness.load(&workspace, env) {
        Ok(loaded) => examine(&loaded, &args.pins(env), &workspace, env).await,
        Err(error) => vec![Status::Error.of("spec", error.to_string())],
    };
    let status = checks.iter().map(|check| check.status).max().unwrap_or(Status::Ok);
    let summary = match status {
        Status::Ok => "Ready.",
        Status::Warning => "Ready, with warnings.",
        Status::Error => "Not ready.",
    };
    if args.harness.json {
        let ready = status != Status::Error;
        print_json(
            &json!({"status": status, "ready": ready, "summary": summary, "checks": checks}),
        )?;
    } else {
        for Check { name, status, message, fix } in &checks {
            say(format_args!("{:<9}{name:<14}{message}", status.label()))?;
            fix.map_or(Ok(()), |fix| say(format_args!("{:<23}{fix}", "")))?;
        }
        say(summary)?;
    }
    match checks.into_iter().find(|check| check.status == Status::Error) {
        Some(check) => Err(Failure::new(check.message)),
        None => Ok(ExitCode::SUCCESS),
    }
}

async fn examine(loaded: &Loaded, pins: &Pins, workspace: &Path, env: &Arc<Env>) -> Vec<Check> {
    let review = review(loaded, workspace, env);
    let spec = review.spec();
    let mut checks =
        vec![Status::Ok.of("spec", format!("{:?}, from {}", spec.name, loaded.origin.source))];
    checks.extend(review.warnings.iter().map(|warning| Status::Warning.of("spec", warning)));
    checks.extend(spec.refusal().map(|refusal| Status::Error.of("runtime", refusal)));
    let unused = loaded.spec.not_acted_on().into_iter();
    checks.extend(unused.map(|unused| Status::Warning.of("not acted on", unused.to_string())));
    checks.extend(trust(&review, env));
    let (peer, facts) = reach(&Setting { spec, env, workspace }).await;
    checks.extend(peer);
    if facts.as_ref().map_or(spec.backend().is_none(), |facts| facts.uses_model) {
        checks.extend(model(spec, pins, env).await);
    }
    if facts.map_or(spec.backend().is_none(), |facts| facts.control == Control::Enforced) {
        checks.push(confinement(spec, &sandbox::support(env, workspace).await));
    }
    let servers = servers_in_use(spec).join(", ");
    let untried = "`superqode mcp doctor` starts them.";
    checks.extend((!servers.is_empty()).then(|| Status::Ok.of("mcp", servers).fix(untried)));
    checks.extend(project_files(&review, env));
    let duties = duties(spec, workspace, env).into_iter();
    checks.extend(duties.map(|duty| Status::Ok.of(duty.section(), duty.meaning)));
    let missing = missing_programs(spec, workspace, env).into_iter();
    checks.extend(missing.map(|(section, message)| Status::Warning.of(section, message)));
    checks
}

/// How far the policy reaches into the harness, and what is known of it if it is external.
async fn reach(at: &Setting<'_>) -> (Vec<Check>, Option<Facts>) {
    if at.spec.backend().is_none() {
        let own = at.spec.is_native().then(|| Facts::enforced("Our own loop").reach());
        return (own.map(|reach| Status::Ok.of("reach", reach)).into_iter().collect(), None);
    }
    let known = at.route().and_then(|route| Ok((route, route.facts(at)?)));
    let (route, facts) = match known {
        Ok(known) => known,
        Err(why) => return (vec![Status::Error.of("runtime", why)], None),
    };
    let mut checks = vec![Status::Ok.of("reach", facts.reach())];
    checks.extend(route.missing(at).await.map(|it| Status::Error.of("runtime", it.to_string())));
    checks.extend(match at.terms(at.spec.execution_policy.approval_profile).await {
        Err(refusal) => Some(Status::Error.of("reach", refusal)),
        Ok((facts, _)) if facts.is_remote || facts.control == Control::Enforced => None,
        Ok((_, terms)) => Some(Status::Ok.of("sandbox", terms.confinement())),
    });
    (checks, Some(facts))
}

fn trust(review: &Review, env: &Env) -> Vec<Check> {
    match (review.listed(env).as_slice(), review.is_trusted()) {
        ([], _) => vec![Status::Ok.of("trust", "Nothing here needs it.")],
        (items, true) => {
            items.iter().map(|item| Status::Ok.of("trust", format!("Granted: {item}"))).collect()
        }
        (items, false) => {
            let waiting = |item| Status::Warning.of("trust", format!("Not granted: {item}"));
            let mut checks: Vec<_> = items.iter().map(waiting).collect();
            let last = checks
                .pop()
                .map(|last| last.fix("Run `superqode trust`, or answer at the first prompt."));
            checks.into_iter().chain(last).collect()
        }
    }
}

/// What opening the model would have told the user.
#[derive(Default)]
struct Notices(Shared<Vec<String>>);

#[async_trait]
impl Emit for Notices {
    fn emit(&self, event: Event) {
        if let Event::Notice { text, .. } = event {
            self.0.lock().push(text);
        }
    }

    async fn ready(&self) {}
}

/// Never an error: an editor or a flag can still choose another model. No prompt is sent.
async fn model(spec: &Spec, pins: &Pins, env: &Arc<Env>) -> Vec<Check> {
    let (models, notices) = (Models::new(env.clone()), Arc::new(Notices::default()));
    let opened = async {
        let Some(choice) = models.resolve(pins, spec).await? else { return Ok(None) };
        models.open(&choice, spec, None, &(notices.clone() as Sink)).await?;
        let providers = Providers::load(env)?;
        if let Some(local) = providers.find(choice.provider()).filter(|it| it.start.is_some()) {
            let answer = discover::find(local, None, models.http(), env).await;
            answer.map_err(|error| local.explain(error))?;
        }
        Ok::<_, SetupError>(Some(choice))
    };
    let check = match opened.await {
        Ok(Some(choice)) => Status::Ok.of("model", choice.reference()),
        Ok(None) => Status::Warning
            .of("model", "None is chosen, and no local server has one that can call tools.")
            .fix("Run `superqode local init`, or pass --model PROVIDER/MODEL."),
        Err(error) => Status::Warning.of("model", error.to_string()),
    };
    let notices = std::mem::take(&mut *notices.0.lock()).into_iter();
    std::iter::once(check).chain(notices.map(|text| Status::Warning.of("model", text))).collect()
}

fn confinement(spec: &Spec, support: &Support) -> Check {
    let message = sandbox_in_force(spec, support);
    let install = "On Linux, install bubblewrap.";
    match (spec.execution_policy.sandbox, support) {
        _ if !spec.allows(Ability::Shell) => Status::Ok.of("sandbox", message),
        (SandboxMode::Unconfined | SandboxMode::Remote, _) => {
            Status::Warning.of("sandbox", message)
        }
        (SandboxMode::Container, Support::Missing(_)) => {
            Status::Error.of("sandbox", message).fix(install)
        }
        (_, Support::Missing(_)) => Status::Warning.of("sandbox", message).fix(install),
        (_, Support::Available(_)) => Status::Ok.of("sandbox", message),
    }
}

fn project_files(review: &Review, env: &Env) -> Vec<Check> {
    let (instructions, library) = (instructions::load(review, env), Library::load(review, env));
    let commands = library.commands.iter().map(|command| format!("/{}", command.name)).collect();
    let mut checks = Vec::new();
    for (name, found, warnings) in [
        ("instructions", instructions.files, instructions.warnings),
        ("commands", commands, library.warnings),
    ] {
        checks.extend((!found.is_empty()).then(|| Status::Ok.of(name, found.join(", "))));
        checks.extend(warnings.into_iter().map(|warning| Status::Warning.of(name, warning)));
    }
    checks
}
