//! An eval's folder: each trial's result as it comes, so that an interruption loses none.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{EvalError, Plan};
use crate::config::private;
use crate::measure::Trial;
use crate::spec::document::read_head;

const FORMAT: u32 = 1;
const TRIALS: &str = "trials.jsonl";
/// Written last, so it marks an eval as finished.
const RESULT: &str = "result.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Goes on with the last eval of the same command, unless it finished.
    Unfinished,
    /// Even if it finished.
    Resume,
    Restart,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// Of all that decides the result. A record whose key is no longer wanted is stale.
    pub key: String,
    pub variant: String,
    #[serde(flatten)]
    pub trial: Trial,
    /// How many calls needed a yes.
    pub denied: usize,
    pub warnings: Vec<String>,
}

pub struct Ledger {
    pub folder: PathBuf,
    /// Locked for as long as it is open.
    file: File,
    pub(super) earlier: HashMap<String, Record>,
}

impl Ledger {
    /// `root` holds a folder for each eval.
    pub fn open(root: &Path, plan: &Plan, start: Start) -> Result<Self, EvalError> {
        private::create_dir_all(root).map_err(EvalError::at(root))?;
        let (root, name) = (root.canonicalize().map_err(EvalError::at(root))?, plan.name());
        let folders = fs::read_dir(&root).map_err(EvalError::at(&root))?.flatten();
        let same = folders.filter(|it| it.file_name().to_string_lossy().ends_with(&name));
        let last = same.map(|folder| folder.path()).max().filter(|last| match start {
            Start::Unfinished => !last.join(RESULT).exists(),
            Start::Resume => true,
            Start::Restart => false,
        });
        let now = chrono::Utc::now().format("%Y%m%d-%H%M%S%.3f");
        let folder = last.unwrap_or_else(|| root.join(format!("{now}-{name}")));
        Self::at(folder.clone()).map_err(EvalError::at(&folder))
    }

    pub(super) fn is_in(folder: &Path) -> bool {
        let start = br#"{"format":"#;
        read_head(&folder.join(TRIALS), start.len()).is_ok_and(|head| head == start)
    }

    fn at(folder: PathBuf) -> io::Result<Self> {
        private::create_dir_all(&folder)?;
        let mut file =
            private::options().create(true).read(true).append(true).open(folder.join(TRIALS))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => error,
            TryLockError::WouldBlock => {
                io::Error::other("this eval is running in another process.")
            }
        })?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let mut lines = bytes[..whole].split_inclusive(|byte| *byte == b'\n');
        let header = lines.next().map(serde_json::from_slice::<Header>).transpose()?;
        if let Some(Header { format }) = header.as_ref().filter(|header| header.format > FORMAT) {
            return Err(io::Error::other(format!(
                "it has format {format}, and this SuperQode reads up to {FORMAT}. Upgrade it, or \
                 pass --restart."
            )));
        }
        // A trial whose line is torn or damaged runs again.
        let records = lines.filter_map(|line| serde_json::from_slice::<Record>(line).ok());
        let earlier = records.map(|record| (record.key.clone(), record)).collect();
        let mut ledger = Self { folder, file, earlier };
        if whole < bytes.len() {
            ledger.file.set_len(whole as u64)?;
        }
        if header.is_none() {
            ledger.append(&Header { format: FORMAT })?;
        }
        match fs::remove_file(ledger.folder.join(RESULT)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(ledger),
        }
    }

    pub(super) fn add(&mut self, record: &Record) -> Result<(), EvalError> {
        self.append(record).map_err(EvalError::at(&self.folder))
    }

    pub fn finish(&self, result: &impl Serialize, page: &str) -> Result<(), EvalError> {
        let written = private::replace(&self.folder.join("report.html"), page.as_bytes())
            .and_then(|()| Ok(serde_json::to_vec_pretty(result)?))
            .and_then(|json| private::replace(&self.folder.join(RESULT), &json));
        written.map_err(EvalError::at(&self.folder))
    }

    fn append(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.file.write_all((serde_json::to_string(line)? + "\n").as_bytes())?;
        self.file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Status;

    const SAMPLE: &str = include_str!("../../tests/samples/eval-format-1.jsonl");

    fn open(text: &str) -> (io::Result<Ledger>, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(TRIALS), text).unwrap();
        (Ledger::at(folder.path().into()), folder)
    }

    #[test]
    fn format_1_opens_and_a_newer_one_is_refused() {
        let earlier = open(SAMPLE).0.unwrap().earlier;
        let failed = earlier.values().find(|record| record.trial.status == Status::Failed).unwrap();
        assert_eq!((earlier.len(), &*failed.variant, &*failed.trial.task), (2, "plain", "sum"));
        assert_eq!((failed.trial.input_tokens, failed.denied), (Some(200), 1));
        let newer = open(&SAMPLE.replace("\"format\":1", "\"format\":2")).0;
        assert!(newer.err().unwrap().to_string().contains("it has format 2"));
    }

    #[test]
    fn a_file_cut_anywhere_keeps_its_whole_lines_and_takes_more() {
        for cut in (0..SAMPLE.len()).step_by(9) {
            let (ledger, folder) = open(&SAMPLE[..cut]);
            ledger.unwrap().add(&Record { key: "new".into(), ..Record::default() }).unwrap();
            let whole = SAMPLE[..cut].matches('\n').count().saturating_sub(1);
            let text = fs::read_to_string(folder.path().join(TRIALS)).unwrap();
            assert_eq!(open(&text).0.unwrap().earlier.len(), whole + 1, "cut at {cut}");
        }
    }
}
