//! Running the trials of a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::StreamExt;
use tokio_util::sync::CancellationToken;

use super::answer::{self, Expectation, Grade};
use super::attempt::{Attempt, attempt};
use super::check::Checker;
use super::snapshot::Snapshot;
use super::{Contender, EvalError, Ledger, Plan, Record, Task, contender, digest};
use crate::config::{self, Secrets};
use crate::event::Stop;
use crate::event::text::{head_and_tail, one_line};
use crate::host::blocking;
use crate::host::sandbox::{Disposable, credentials};
use crate::measure::{Status, Trial};
use crate::session::{Overrides, Setup};

/// What a result keeps of an answer or a check's output. The session's log has the whole answer.
const EXCERPT_BYTES: usize = 2000;
const REASON_CHARS: usize = 240;

pub struct Runner<'a> {
    plan: &'a Plan,
    /// Holds the snapshots.
    store: Disposable,
    snapshots: BTreeMap<&'a Path, Arc<Snapshot>>,
    checker: Checker,
    secrets: Arc<Secrets>,
    sessions: PathBuf,
    /// In the order in which they run, each with its result once it has one.
    slots: Vec<(Slot<'a>, Option<Record>)>,
}

#[derive(Clone)]
struct Slot<'a> {
    key: String,
    task: &'a Task,
    contender: &'a Contender,
}

impl<'a> Runner<'a> {
    /// No copy has `page`, which this command will write, since that would spoil a resume.
    pub async fn new(
        plan: &'a Plan,
        ledger: &Ledger,
        page: Option<&Path>,
    ) -> Result<Self, EvalError> {
        let secrets = Arc::new(config::secrets(&plan.env));
        let checker = Checker::new(plan, ledger.folder.join("checks"), secrets.clone()).await?;
        let store = disposable(plan)?;
        let mut left_out = BTreeSet::new();
        left_out.extend(page.and_then(|path| path.canonicalize().ok()));
        left_out.extend(credentials::existing(&plan.env));
        left_out.extend(store.path.parent().map(Path::to_owned));
        let folders: BTreeSet<_> = plan.file.tasks.iter().flat_map(folders_of).collect();
        let workspaces: BTreeSet<_> = plan.file.tasks.iter().map(|it| &*it.workspace).collect();
        let mut snapshots = BTreeMap::new();
        for (n, folder) in folders.into_iter().enumerate() {
            let (source, root, mut left_out) =
                (folder.to_owned(), store.path.join(n.to_string()), left_out.clone());
            // One task's `check_files` may hold another's, and its check needs them all.
            if workspaces.contains(folder) {
                left_out.extend(plan.file.answers.iter().cloned());
            }
            let taken = blocking(move || Snapshot::take(&source, root, &left_out)).await;
            let cannot = |error| EvalError(format!("Cannot copy {}: {error}.", folder.display()));
            snapshots.insert(folder, Arc::new(taken.map_err(cannot)?));
        }
        let sessions = ledger.folder.join("sessions");
        let mut runner =
            Self { plan, store, snapshots, checker, secrets, sessions, slots: Vec::new() };
        runner.fill_slots(ledger);
        Ok(runner)
    }

    /// The specs take turns, so that a model's bad hour falls on all of them alike.
    fn fill_slots(&mut self, ledger: &Ledger) {
        let plan = self.plan;
        let conditions = format!("{} {:?}", env!("CARGO_PKG_VERSION"), plan.request.conditions);
        let specs: Vec<_> = plan.contenders.iter().map(Contender::digest).collect();
        for number in 0..plan.trials {
            for task in &plan.file.tasks {
                let files: Vec<_> = folders_of(task).map(|it| &self.snapshots[it].digest).collect();
                let of_task = digest(&(&conditions, format!("{task:?}"), files, number));
                for (contender, spec) in plan.contenders.iter().zip(&specs) {
                    let key = digest(&(&of_task, &contender.name, spec));
                    let kept =
                        ledger.earlier.get(&key).filter(|it| it.trial.status != Status::Crashed);
                    self.slots.push((Slot { key, task, contender }, kept.cloned()));
                }
            }
        }
    }

    /// How many trials have a result, and how many earlier results cannot be used.
    pub fn resumed(&self, ledger: &Ledger) -> (usize, usize) {
        let kept = self.slots.iter().filter(|(_, record)| record.is_some()).count();
        (kept, ledger.earlier.len().saturating_sub(kept))
    }

    /// The records that there are by the end: all of them, unless it was cancelled.
    pub async fn run(
        self,
        ledger: &mut Ledger,
        at_once: NonZeroUsize,
        cancel: &CancellationToken,
        mut finished: impl FnMut(&Record),
    ) -> Result<Vec<Record>, EvalError> {
        let (cancel, mut fault) = (cancel.child_token(), None);
        let mut records: Vec<_> = self.slots.iter().map(|(_, record)| record.clone()).collect();
        {
            let open = self.slots.iter().enumerate().filter(|(_, (_, record))| record.is_none());
            let open = open.take_while(|_| !cancel.is_cancelled());
            let (runner, cancel) = (&self, &cancel);
            let trials =
                open.map(|(n, (slot, _))| async move { (n, runner.trial(slot, cancel).await) });
            let mut trials = futures::stream::iter(trials).buffer_unordered(at_once.get());
            while let Some((n, outcome)) = trials.next().await {
                let Some(outcome) = outcome.transpose() else { continue };
                match outcome.and_then(|record| ledger.add(&record).map(|()| record)) {
                    Ok(record) => finished(records[n].insert(record)),
                    Err(error) => {
                        fault.get_or_insert(error);
                        cancel.cancel();
                    }
                }
            }
        }
        self.store.remove().await;
        fault.map_or_else(|| Ok(records.into_iter().flatten().collect()), Err)
    }

    /// `None` if it was cut short, which says nothing about the spec.
    async fn trial(
        &self,
        slot: &Slot<'_>,
        cancel: &CancellationToken,
    ) -> Result<Option<Record>, EvalError> {
        let copy = disposable(self.plan)?;
        let record = self.trial_in(&copy.path, slot, cancel).await;
        let is_whole = !cancel.is_cancelled();
        copy.remove().await;
        Ok(Some(record?).filter(|_| is_whole))
    }

    async fn trial_in(
        &self,
        workspace: &Path,
        slot: &Slot<'_>,
        cancel: &CancellationToken,
    ) -> Result<Record, EvalError> {
        let (Slot { key, task, contender }, env) = (slot, &self.plan.env);
        self.lay(&task.workspace, workspace).await.map_err(EvalError::at(workspace))?;
        contender.check_in(workspace, env)?;
        let conditions = &self.plan.request.conditions;
        let overrides = Overrides {
            profile: conditions.profile,
            sandbox: conditions.sandbox,
            original: Some(task.workspace.clone()),
            ..self.overrides()
        };
        let setup =
            Setup::new(contender.search(env), conditions.model.clone(), overrides, env.clone());
        let Attempt { seen, mut warnings, stop, seconds } =
            attempt(setup, workspace, &task.prompt, task.timeout, cancel).await?;
        let (grade, output) = match &stop {
            Err(why) => (Grade::Void(why.clone()), String::new()),
            Ok(_) if cancel.is_cancelled() => (Grade::Void("cancelled".into()), String::new()),
            Ok(_) => self.grade(task, workspace, &seen.answer, cancel).await?,
        };
        let (status, reason) = verdict(grade, stop.as_ref().ok());
        // The copy's path differs each time, and would keep like messages apart.
        let plain =
            |text: &str| self.secrets.mask(text).replace(&*workspace.to_string_lossy(), ".");
        let excerpt =
            |text: &str| head_and_tail(&self.secrets.mask(text), EXCERPT_BYTES).into_owned();
        warnings.iter_mut().for_each(|warning| *warning = plain(warning));
        let usage = seen.spent.usage;
        let trial = Trial {
            task: task.id.clone(),
            id: seen.run.map(|run| run.to_string()).unwrap_or_default(),
            status,
            reason: one_line(&plain(&reason), REASON_CHARS),
            timed_out: matches!(stop, Ok(Stop::Cancelled | Stop::TimeBudget)),
            model: seen
                .provider
                .zip(seen.model)
                .map(|(provider, model)| format!("{provider}/{model}")),
            input_tokens: usage.map(|usage| usage.input),
            cached_tokens: usage.map(|usage| usage.cache_read),
            output_tokens: usage.map(|usage| usage.output),
            cost_usd: seen.spent.cost_usd(),
            seconds: Some(seconds),
            answer: excerpt(&seen.answer),
            check_output: excerpt(&output),
        };
        Ok(Record {
            key: key.clone(),
            variant: contender.name.clone(),
            trial,
            denied: seen.denied.len(),
            warnings,
        })
    }

    /// The answer first, and then the workspace. Also returns what the check printed.
    async fn grade(
        &self,
        task: &Task,
        workspace: &Path,
        answer: &str,
        cancel: &CancellationToken,
    ) -> Result<(Grade, String), EvalError> {
        let grade = match &task.expectation {
            None => Grade::Pass,
            Some(Expectation::NotEmpty) => answer::not_empty(answer),
            Some(Expectation::Contains(texts)) => answer::contains(answer, texts),
            Some(Expectation::Decision(fields)) => answer::decides(answer, fields),
            Some(Expectation::Rubric(rubric)) => {
                self.judge(&answer::judge_prompt(&task.prompt, answer, rubric), task, cancel)
                    .await?
            }
        };
        let Some(check) = task.check.as_ref().filter(|_| grade == Grade::Pass) else {
            return Ok((grade, String::new()));
        };
        if let Some(files) = &check.files
            && let Err(error) = self.lay(files, workspace).await
        {
            return Ok((
                Grade::Void(format!("check_files cannot be copied: {error}")),
                String::new(),
            ));
        }
        Ok(self.checker.run(check, workspace, answer, cancel).await)
    }

    /// In an empty folder, so that nothing which the agent wrote can instruct the judge.
    async fn judge(
        &self,
        prompt: &str,
        task: &Task,
        cancel: &CancellationToken,
    ) -> Result<Grade, EvalError> {
        let (env, empty) = (&self.plan.env, disposable(self.plan)?);
        let (search, model) =
            (contender::search("template:no-tool", env), &self.plan.request.conditions.judge);
        let setup = Setup::new(search, model.clone(), self.overrides(), env.clone());
        let judged = attempt(setup, &empty.path, prompt, task.timeout, cancel).await;
        empty.remove().await;
        let Attempt { seen, stop, .. } = judged?;
        Ok(match stop {
            Ok(_) => answer::judgement(&seen.answer),
            Err(why) => Grade::Void(format!("the judge failed: {why}")),
        })
    }

    fn overrides(&self) -> Overrides {
        Overrides { trial_logs: Some(self.sessions.clone()), ..Overrides::default() }
    }

    async fn lay(&self, source: &Path, workspace: &Path) -> io::Result<()> {
        let (snapshot, workspace) = (self.snapshots[source].clone(), workspace.to_owned());
        blocking(move || snapshot.lay_over(&workspace)).await
    }
}

fn verdict(grade: Grade, stop: Option<&Stop>) -> (Status, String) {
    match (grade, stop) {
        (Grade::Pass, _) => (Status::Passed, String::new()),
        (Grade::Fail(why), Some(Stop::EndTurn | Stop::Cancelled) | None) => (Status::Failed, why),
        (Grade::Fail(why), Some(early)) => {
            (Status::Failed, format!("{why} (the run ended as {})", early.name()))
        }
        (Grade::Void(why), _) => (Status::Crashed, why),
    }
}

fn folders_of(task: &Task) -> impl Iterator<Item = &Path> {
    let files = task.check.as_ref().and_then(|check| check.files.as_deref());
    std::iter::once(&*task.workspace).chain(files)
}

fn disposable(plan: &Plan) -> Result<Disposable, EvalError> {
    Disposable::new(&plan.env).map_err(EvalError::at(plan.env.temp_dir()))
}
