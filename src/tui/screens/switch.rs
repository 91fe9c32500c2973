//! Whether a harness can run here, and making it, or a model, the session's.

use super::Effect;
use super::desk::{Action, Cx, Done, Fault};
use super::picker::{Picker, Row, Tone};
use super::tour::{self, Milestone};
use super::{commands, hosted};
use crate::config::UserConfig;
use crate::event::Setting;
use crate::model::Models;
use crate::model::provider::Providers;
use crate::session::Session;
use crate::session::external::{self, Facts, Missing};
use crate::session::trust::review;
use crate::spec::routes::{self, Route, Target};
use crate::spec::{self, Chooser, Credentials, Loaded, agents, templates};

#[derive(Default)]
pub struct Standing {
    /// `None` for our own loop.
    pub facts: Option<Facts>,
    pub missing: Option<Missing>,
    /// The repository names its program, which nothing may start until the person agrees.
    is_untrusted: bool,
}

impl Standing {
    pub fn lacking(why: impl ToString) -> Self {
        Self { missing: Some(Missing { why: why.to_string(), install: None }), ..Self::default() }
    }

    pub async fn of_name(cx: &Cx, name: &str) -> Self {
        match load(cx, name) {
            Ok(loaded) => Self::of(cx, &loaded).await,
            Err(Fault(why)) => Self::lacking(why),
        }
    }

    pub async fn of(cx: &Cx, loaded: &Loaded) -> Self {
        let (spec, env, workspace) = (&loaded.spec, cx.env(), &cx.project());
        if let Some(refusal) = spec.refusal() {
            return Self::lacking(refusal);
        }
        if spec.backend().is_none() {
            return Self::default();
        }
        if lacks_trust(cx, loaded) {
            return Self { is_untrusted: true, ..Self::default() };
        }
        let at = external::Setting { spec, env, workspace };
        let (route, facts) =
            match (at.route(), at.terms(spec.execution_policy.approval_profile).await) {
                (Ok(route), Ok((facts, _))) => (route, facts),
                (Err(why), _) | (_, Err(why)) => return Self::lacking(why),
            };
        let no_key = missing_key(cx, loaded).map(|variable| Missing {
            why: format!("It needs a key in {variable}."),
            install: None,
        });
        Self {
            missing: route.missing(&at).await.or(no_key),
            facts: Some(facts),
            is_untrusted: false,
        }
    }

    pub fn uses_model(&self) -> bool {
        !self.is_untrusted && self.facts.as_ref().is_none_or(|facts| facts.uses_model)
    }

    pub fn mark(&self, row: Row) -> Row {
        match &self.missing {
            Some(Missing { why, install }) => {
                let install = install.as_ref().map(|command| format!("To install: {command}"));
                row.state(Tone::Warn, "needs setup").detail(why).detail(install.unwrap_or_default())
            }
            None if self.is_untrusted => row.state(Tone::Warn, "needs trust"),
            None => row.state(Tone::Good, "ready"),
        }
    }
}

/// The repository chose it, and it asks for something that the person has not agreed to.
pub fn lacks_trust(cx: &Cx, loaded: &Loaded) -> bool {
    loaded.origin.chooser == Chooser::Repository
        && !review(loaded, &cx.project(), cx.env()).is_trusted()
}

/// The first of the variables that a route needs a key in, if none of them has one.
fn missing_key<'a>(cx: &Cx, loaded: &'a Loaded) -> Option<&'a str> {
    let config = &loaded.spec.runtime.config;
    let is_route = loaded.origin.source.path().is_none() && config.credentials == Credentials::Own;
    let has_one = config.key_env.iter().any(|name| external::key_named(name, cx.env()).is_some());
    config.key_env.first().filter(|_| is_route && !has_one).map(String::as_str)
}

pub fn load(cx: &Cx, name: &str) -> Result<Loaded, Fault> {
    Ok(spec::load_named(name, cx.desk.setup.search(), &cx.project())?)
}

/// A name that means this route's harness, whatever the repository calls its own specs.
pub fn name_of(cx: &Cx, route: &Route) -> String {
    let route = route.followed();
    let (short, long) = match &route.target {
        Target::Harness(name) => (name.clone(), format!("template:{name}")),
        _ => (route.id.clone(), format!("{}{}", routes::PREFIX, route.id)),
    };
    let meaning = |name: &str| load(cx, name).ok().map(|it| (it.origin, it.spec.runtime));
    if meaning(&short) == meaning(&long) { short } else { long }
}

/// A harness that can run here.
pub struct Ready {
    name: String,
    loaded: Loaded,
    standing: Standing,
}

/// If something is missing, shows how to get it. `again` is what the person was trying to do.
pub async fn check(cx: &Cx, name: &str, again: Action) -> Result<Option<Ready>, Fault> {
    let loaded = load(cx, name)?;
    let standing = Standing::of(cx, &loaded).await;
    let Some(Missing { why, install }) = &standing.missing else {
        return Ok(Some(Ready { name: name.into(), loaded, standing }));
    };
    let route = routes::find(name.trim_start_matches(routes::PREFIX)).filter(|it| it.is_external());
    let title = route.map(|it| &it.name).or(standing.facts.as_ref().map(|it| &it.name));
    let title = format!("{} needs setup", title.unwrap_or(&loaded.spec.name));
    let agent = agent_of(cx, &loaded);
    let lines = [
        Some(why.clone()),
        install.as_ref().map(|command| format!("Install it with: {command}")),
        agent.as_ref().and_then(|it| Some(format!("Then sign in with: {}", it.login.as_ref()?))),
        route.map(Route::badges).filter(|badges| !badges.is_empty()),
        agent.and_then(|agent| agent.url),
    ];
    let again = again.instead();
    let mut rows = install.as_deref().map(|it| install_rows(it, &again)).unwrap_or_default();
    rows.extend(missing_key(cx, &loaded).and_then(|name| hosted::key_row(cx, name, &again)));
    let login = route.and_then(|route| route.login.as_ref()).filter(|_| install.is_none());
    rows.extend(login.map(|it| Row::new("Sign in", format!("Runs: {it}"), shell(it, &again))));
    let remote = ["a2a", "uhp"].into_iter().find(|id| *id == loaded.spec.runtime.backend);
    rows.extend(
        remote
            .map(|id| Row::new("Enter its address", "", Action::command(format!("connect {id}")))),
    );
    let last = [Row::new("Check again", "", again), Row::back()];
    let text = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    cx.show(Picker::new(title, text).rows(rows).rows(last));
    Ok(None)
}

pub const COPY: &str = "Copy the command";

/// Copying comes first, so that one Enter too many installs nothing.
pub fn install_rows(command: &str, then: &Action) -> Vec<Row> {
    let about = "Runs that command here, outside the sandbox";
    vec![
        Row::new(COPY, "", Action::copy(command)),
        Row::new("Install", about, shell(command, then)),
    ]
}

fn shell(command: &str, then: &Action) -> Action {
    Action::with((command.to_owned(), then.clone()), |cx, (command, then)| async move {
        let shell = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };
        let argv = shell.into_iter().map(String::from).chain([command]).collect();
        match cx.run_program(argv).await {
            true => then.run(&cx).await,
            false => Err(Fault("The command failed. Its output is in the conversation.".into())),
        }
    })
}

fn agent_of(cx: &Cx, loaded: &Loaded) -> Option<agents::Agent> {
    let id = Some(&loaded.spec.runtime.config.agent).filter(|id| !id.is_empty())?;
    agents::Catalog::load(cx.env().home()).get(id).ok().cloned()
}

/// `:harness switch`: for this session only.
pub async fn switch(cx: Cx, words: String) -> Done {
    let forks = words.split_whitespace().any(|word| word == "--fork");
    let name = words.replace("--fork", "").trim().to_owned();
    if name.starts_with('-') {
        return Err(commands::misuse("harness", &name));
    }
    let again = Action::with(words, switch);
    let Some(ready) = check(&cx, &name, again).await? else { return Ok(()) };
    if forks {
        cx.close();
        cx.effect(Effect::Fork { then: format!("harness switch {name}") });
        return Ok(());
    }
    let receipt = adopt(&cx, &ready).await?;
    tour::reach(cx.env(), Milestone::SwitchedHarness);
    cx.finish(format!("Switched to {receipt}"))
}

/// `:connect`: also for the sessions that follow.
pub async fn connect(cx: &Cx, ready: &Ready) -> Done {
    let receipt = adopt(cx, ready).await?;
    remember(cx, ready);
    cx.finish(format!("Connected to {receipt}"))
}

pub async fn connect_to(cx: Cx, name: String) -> Done {
    match check(&cx, &name, Action::with(name.clone(), connect_to)).await? {
        Some(ready) => connect(&cx, &ready).await,
        None => Ok(()),
    }
}

/// A harness that has just been written. Its file, and no record of ours, says when it runs again.
pub async fn adopt_written(cx: Cx, name: &str) -> Done {
    let again = Action::with(name.to_owned(), switch);
    let Some(ready) = check(&cx, name, again).await? else { return Ok(()) };
    cx.finish(format!("Switched to {}", adopt(&cx, &ready).await?))
}

async fn adopt(cx: &Cx, ready: &Ready) -> Result<String, Fault> {
    let session = cx.session().await;
    session.set(Setting::Harness, &ready.name).await?;
    Ok(receipt(cx, &session, ready))
}

fn receipt(cx: &Cx, session: &Session, Ready { name, loaded, standing }: &Ready) -> String {
    let spec = &loaded.spec;
    // A harness that names its own model gets it at the next prompt.
    let own = spec.model_policy.primary.clone().filter(|_| !session.has_chosen(Setting::Model));
    let model = own.or_else(|| working_model(cx, session)).map(|model| describe_model(cx, &model));
    let model = model.unwrap_or_else(|| "none yet; `:connect models` chooses one".into());
    let signs_in = spec.runtime.config.credentials == Credentials::Subscription;
    let login = agent_of(cx, loaded).filter(|_| signs_in).and_then(|agent| agent.login);
    let lines = [
        standing.uses_model().then(|| format!("Model: {model}")),
        standing.facts.as_ref().map(Facts::reach),
        standing.is_untrusted.then(|| "The next prompt asks whether you trust it.".to_owned()),
        login.map(|command| format!("If you are not signed in, run: {command}")),
    ];
    lines.into_iter().flatten().fold(format!("{name}."), |all, line| format!("{all}\n{line}"))
}

/// With where it runs, and how it bills.
fn describe_model(cx: &Cx, reference: &str) -> String {
    let place = Providers::load(cx.env()).ok().and_then(|providers| {
        let provider = providers.find(reference.split_once('/')?.0)?;
        Some(format!(" at {} ({})", provider.address(cx.env()).ok()?, provider.kind.billing()))
    });
    format!("{reference}{}", place.unwrap_or_default())
}

/// The session's model, unless its provider lacks a key or an address.
pub fn working_model(cx: &Cx, session: &Session) -> Option<String> {
    let (choice, providers) = (session.model()?, Providers::load(cx.env()).ok()?);
    let provider = providers.find(choice.provider());
    provider.is_none_or(|it| it.check(cx.env()).is_ok()).then(|| choice.reference())
}

/// A project's harness needs no record: sessions there find it.
fn remember(cx: &Cx, Ready { name, loaded, .. }: &Ready) {
    let is_users = loaded.origin.chooser == Chooser::User && name != templates::DEFAULT;
    let is_flagged = cx.desk.setup.search().pinned.is_some()
        && usual(cx).is_some_and(|it| it.spec == loaded.spec);
    let name = Some(name.as_str()).filter(|_| is_users && !is_flagged);
    if let Err(error) = UserConfig::load(cx.env()).and_then(|config| config.set_last_harness(name))
    {
        cx.effect(Effect::Fail(format!("The choice cannot be remembered: {error}")));
    }
    tour::reach(cx.env(), Milestone::Connected);
}

/// What a new session here starts on.
pub fn usual(cx: &Cx) -> Option<Loaded> {
    spec::resolve(cx.desk.setup.search(), &cx.project()).ok()
}

/// The harness to go back to from somebody else's loop.
pub fn own_loop(cx: &Cx) -> String {
    let usual = usual(cx).filter(|usual| usual.spec.is_native());
    usual.map_or_else(|| format!("template:{}", templates::DEFAULT), |usual| usual.spec.name)
}

/// The last step of every way to a model. The harness is the one that led here, else the
/// session's, if that runs on our model.
pub async fn use_model(cx: Cx, reference: String) -> Done {
    let (session, models) = (cx.session().await, Models::new(cx.env().clone()));
    let choice = models.choose(&reference, None)?;
    let name = match cx.via {
        Some(route) => name_of(&cx, route),
        None if Standing::of(&cx, &session.harness()?).await.uses_model() => {
            session.current(Setting::Harness)
        }
        None => own_loop(&cx),
    };
    let again = Action::with(reference.clone(), use_model);
    let Some(ready) = check(&cx, &name, again).await? else { return Ok(()) };
    session.set(Setting::Harness, &name).await?;
    session.use_model(&choice.reference())?;
    connect(&cx, &ready).await
}
