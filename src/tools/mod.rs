//! What a model can call. Each tool asks the gate for a permit and hands it to the host.

mod bash;
mod edit_file;
mod fetch;
mod glob;
mod grep;
mod job;
mod list_directory;
pub mod mcp;
mod offered;
mod paths;
mod read_file;
mod remember;
mod skill;
mod terminal;
mod todo;
mod tool;
mod write_file;

pub use bash::{add_note, follow, with_input};
pub use offered::built_in;
pub use paths::label as file_label;
pub use remember::{Remember, note_line};
pub use skill::{SKILL_FILE, Skill, SkillTool};
pub use tool::{DynTool, Tool, ToolCx, ToolError, trimmed_argument};
