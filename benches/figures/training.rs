//! The two turns that `install/hot_code.py` traces.

use serde_json::json;

use crate::agent::{repository, session, turn};
use crate::support::Reply;

pub fn text() {
    play([]);
}

pub fn tools() {
    play([
        Reply::read("notes.txt"),
        Reply::write("notes.txt", "two\n"),
        Reply::call("edit_file", json!({"path": "notes.txt", "old_text": "two", "new_text": "2"})),
        Reply::bash("cat notes.txt"),
        Reply::bash("echo three > notes.txt"),
    ]);
}

fn play(calls: impl IntoIterator<Item = Reply>) {
    let mut world = repository(100);
    // On most machines, looking for a local server ends in a refused connection.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set("OLLAMA_HOST", format!("http://{}", listener.local_addr().unwrap()));
    drop(listener);
    let mut acp = session(&world);
    turn(&world, &mut acp, calls);
    // Lets the work in the background end.
    std::thread::sleep(std::time::Duration::from_secs(1));
    acp.close();
}
