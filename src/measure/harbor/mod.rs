//! Harbor's job folders as variants.

mod result;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use result::{JobResult, Score, TrialResult};
use serde::de::DeserializeOwned;

use super::words::{distinct, listed};
use super::{NoCommonTask, Report, Variant};
use crate::config::Secrets;
use crate::event::text::counted;
use crate::spec::document::read_head;

const RESULT: &str = "result.json";
const MOST_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("{}: {cause}", folder.display())]
    Job { folder: PathBuf, cause: String },
    #[error("Every task that the jobs share was changed between them (its checksum differs): {0}.")]
    AllChanged(String),
    #[error(transparent)]
    Unpaired(#[from] NoCommonTask),
}

pub struct Reader<'a> {
    /// Which of a verifier's rewards counts.
    pub reward: Option<&'a str>,
    pub secrets: &'a Secrets,
}

/// What is learnt across the jobs.
#[derive(Default)]
struct Findings {
    notes: Vec<String>,
    checksums: BTreeMap<String, BTreeSet<String>>,
}

impl Reader<'_> {
    /// The first job is the baseline.
    pub fn compare(&self, folders: &[PathBuf]) -> Result<Report, JobError> {
        let (mut findings, mut jobs) = (Findings::default(), Vec::new());
        for (folder, name) in folders.iter().zip(names(folders)) {
            let job = self.job(folder, name, &mut findings);
            jobs.push(job.map_err(|cause| JobError::Job { folder: folder.clone(), cause })?);
        }
        let Findings { mut notes, checksums: mut changed } = findings;
        changed.retain(|_, checksums| checksums.len() > 1);
        if !changed.is_empty() {
            let (count, tasks) = (counted(changed.len(), "task"), listed(changed.keys()));
            notes.push(format!("Left out {count} whose files differ between trials: {tasks}."));
            jobs.iter_mut().for_each(|job| job.trials.retain(|it| !changed.contains_key(&it.task)));
        }
        Report::of(jobs, notes).map_err(|error| match changed.is_empty() {
            true => error.into(),
            false => JobError::AllChanged(listed(changed.keys())),
        })
    }

    fn job(&self, given: &Path, name: String, findings: &mut Findings) -> Result<Variant, String> {
        let (folder, trial_folders) = find_job(given)?;
        let (mut trials, mut unreadable, mut wrong_model, mut in_part) = (vec![], vec![], 0, 0);
        for trial_folder in &trial_folders {
            let id = file_name(trial_folder);
            let result = match read::<TrialResult>(&trial_folder.join(RESULT)) {
                Ok(result) if !result.is_cancelled() => result.of_known_version()?,
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    unreadable.push(format!("{id} ({error})"));
                    continue;
                }
                _ => continue,
            };
            let score = result.score(self.reward).map_err(|cause| format!("{id} {cause}"))?;
            in_part += usize::from(matches!(score, Score::Graded(it) if it > 0.0 && it < 1.0));
            wrong_model += usize::from(result.missed_its_model());
            let checksums = findings.checksums.entry(result.task_name.clone()).or_default();
            checksums.extend(result.task_checksum.clone());
            trials.push(result.trial(id, score, self.secrets));
        }
        let planned = read::<JobResult>(&folder.join(RESULT)).map_or(0, |job| job.n_total_trials);
        let (planned, finished) = (planned.max(trial_folders.len()), trials.len());
        let damage =
            (!unreadable.is_empty()).then(|| format!("cannot be read: {}", listed(unreadable)));
        if finished == 0 {
            let damage = damage.map(|it| format!(" These {it}.")).unwrap_or_default();
            return Err(format!("this job has no finished trial, of {planned} planned.{damage}"));
        }
        let notes = [
            (finished < planned).then(|| {
                format!("{name} is partial: {finished} of its {planned} trials have a result.")
            }),
            damage.map(|damage| format!("In {name}, some results {damage}.")),
            (in_part > 0).then(|| {
                format!(
                    "{name} has a reward between 0 and 1 in {}. Only 1 passes.",
                    counted(in_part, "trial")
                )
            }),
            (wrong_model > 0).then(|| {
                let count = counted(wrong_model, "trial");
                format!(
                    "In {count} of {name}, Harbor could not select the model that it was given."
                )
            }),
        ];
        findings.notes.extend(notes.into_iter().flatten());
        Ok(Variant { name, source: folder.display().to_string(), trials })
    }
}

/// The job's folder and its trials' folders. `harbor run -o DIR` puts the job one level down.
fn find_job(given: &Path) -> Result<(PathBuf, Vec<PathBuf>), String> {
    let children = subfolders(given).map_err(|error| format!("not a job folder ({error})."))?;
    if is_trial(given) {
        return Err("this is one trial. Give its job, the folder above it.".into());
    }
    let trials_in =
        |folders: &[PathBuf]| folders.iter().filter(|it| is_trial(it)).cloned().collect();
    let trials: Vec<_> = trials_in(&children);
    if !trials.is_empty() || is_job(given) {
        return Ok((given.to_owned(), trials));
    }
    let below = |folder: PathBuf| {
        let trials: Vec<_> = trials_in(&subfolders(&folder).ok()?);
        (!trials.is_empty() || is_job(&folder)).then_some((folder, trials))
    };
    let mut jobs: Vec<_> = children.into_iter().filter_map(below).collect();
    match jobs.len() {
        0 => {
            Err("no Harbor job here: it is empty, or no folder in it has a trial's result.json."
                .into())
        }
        1 => Ok(jobs.remove(0)),
        count => {
            let newest_first = listed(jobs.iter().rev().map(|(folder, _)| file_name(folder)));
            Err(format!("this folder holds {count} jobs. Name one: {newest_first}."))
        }
    }
}

fn is_job(folder: &Path) -> bool {
    folder.join("job.log").exists() || read::<JobResult>(&folder.join(RESULT)).is_ok()
}

/// A job has a `result.json` too. A trial that has just started has only its log.
fn is_trial(folder: &Path) -> bool {
    folder.join("trial.log").exists() || folder.join(RESULT).exists() && !is_job(folder)
}

fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut folders = entries.collect::<io::Result<Vec<_>>>()?;
    folders.retain(|path| path.is_dir());
    folders.sort();
    Ok(folders)
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let bytes = read_head(path, MOST_BYTES + 1)?;
    if bytes.len() > MOST_BYTES {
        return Err(io::Error::other("larger than the limit of 64 MiB"));
    }
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The shortest end of each path that no other has.
fn names(folders: &[PathBuf]) -> Vec<String> {
    let whole = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
    let whole: Vec<_> = folders.iter().map(whole).collect();
    let name = |path: &PathBuf| {
        let is_own = |end: &&Path| whole.iter().all(|other| other == path || !other.ends_with(end));
        let ends = path.ancestors().skip(1).filter_map(|above| path.strip_prefix(above).ok());
        ends.filter(|end| !is_only_a_time(end)).find(is_own).unwrap_or(path).display().to_string()
    };
    distinct(whole.iter().map(name))
}

/// Harbor's default name for a job. The folder above it says more.
fn is_only_a_time(name: &Path) -> bool {
    chrono::NaiveDateTime::parse_from_str(&name.to_string_lossy(), "%Y-%m-%d__%H-%M-%S").is_ok()
}
