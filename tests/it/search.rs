//! `grep`, `glob` and `list_directory`.

use serde_json::json;

use crate::support::{Reply, World, assert_has};

fn grep(pattern: &str) -> Reply {
    Reply::call("grep", json!({"pattern": pattern}))
}

fn glob(pattern: &str, path: &str) -> Reply {
    Reply::call("glob", json!({"pattern": pattern, "path": path}))
}

fn list(path: &str) -> Reply {
    Reply::call("list_directory", json!({"path": path}))
}

fn with_files(names: &str) -> World {
    let world = World::new();
    names.split(' ').for_each(|name| drop(world.write(name, "word\n")));
    world
}

#[test]
fn ignored_files_are_left_out_with_or_without_a_repository() {
    for rules in ["target/\n*.log\n", "\u{feff}target/\r\n\r\n# Logs\r\n*.log"] {
        for is_repository in [true, false] {
            let world = with_files(".hidden a.log src/a.rs src/b.log src/gen.rs target/out");
            world.write(".gitignore", rules);
            world.write("src/.gitignore", "gen.rs\n");
            world.write("../.gitignore", "*.rs\n");
            std::fs::create_dir(world.path("../.git")).unwrap();
            if is_repository {
                world.commit_all();
            }
            let mut acp = world.session();
            assert_eq!(world.told(&mut acp, grep("word")), ".hidden:1:word\nsrc/a.rs:1:word\n");
            let files = ".gitignore\n.hidden\nsrc/.gitignore\nsrc/a.rs\n";
            assert_eq!(world.told(&mut acp, glob("*", "")), files);
            assert_eq!(world.told(&mut acp, list("src")), ".gitignore\na.rs\n");
            assert_eq!(world.told(&mut acp, list(".")), ".gitignore\n.hidden\n.superqode/\nsrc/\n");
        }
    }
}

#[test]
fn an_ignored_folder_or_file_is_searched_when_it_is_named() {
    let world = with_files("a.log target/x/f build/x/f .venv/x/f");
    world.write(".gitignore", "target/\nbuild/**\n*.log\n");
    world.write(".venv/.gitignore", "*\n");
    world.commit_all();
    let mut acp = world.session();
    assert_has(world.told(&mut acp, grep("word")), "No matches");
    for path in ["a.log", "target", "target/x", "build", ".venv", ".venv/x"] {
        let call = Reply::call("grep", json!({"pattern": "word", "path": path}));
        let told = world.told(&mut acp, call);
        assert!(told.starts_with(path) && told.ends_with(":1:word\n"), "{path}: {told}");
    }
}

#[test]
fn links_are_listed_and_never_followed_and_no_pipe_is_opened() {
    let world = with_files("../outside/f sub/f");
    world.link("folder", "../outside");
    world.link("file", "../outside/f");
    world.link("itself", ".");
    assert!(world.program("mkfifo").arg("pipe").status().unwrap().success());
    let mut acp = world.session();
    assert_eq!(world.told(&mut acp, grep("word")), "sub/f:1:word\n");
    assert_eq!(world.told(&mut acp, glob("f*", ".")), "file\nfolder\nsub/f\n");

    world.link("sub/.gitignore", "../pipe");
    world.write("g", "word\n");
    assert_eq!(world.told(&mut acp, grep("word")), "g:1:word\n");
    world.link(".gitignore", "pipe");
    assert_eq!(world.told(&mut acp, grep("word")), "g:1:word\nsub/f:1:word\n");
}

#[test]
fn a_line_matches_however_its_file_was_saved() {
    let world = World::new();
    let windows = "\u{feff}café au lait\r\nother\r\n";
    world.write("a", "café au lait");
    world.write("b", windows);
    world.write("c", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    world.write("d", b"\r\ncaf\xe9 au lait\r\n");
    world.write("e", "\0café au lait\n");
    let mut acp = world.session();
    let found = "a:1:café au lait\nb:1:café au lait\nc:1:café au lait\n";
    assert_eq!(world.told(&mut acp, grep("(?i)^CAFÉ.*lait$")), found);
    assert_eq!(world.told(&mut acp, grep("lait$")), format!("{found}d:2:caf\u{fffd} au lait\n"));
}

#[test]
fn globs_match_names_or_paths() {
    let world = with_files("a.rs src/b.rs src/deep/c.rs src/d.ts src/e.tsx");
    let absolute = world.path("src/*.rs");
    let mut acp = world.session();
    for (pattern, path, files) in [
        ("*.rs", ".", "a.rs src/b.rs src/deep/c.rs"),
        ("src/*.rs", ".", "src/b.rs"),
        ("./src/**/*.rs", ".", "src/b.rs src/deep/c.rs"),
        ("*.{ts,tsx}", "src", "src/d.ts src/e.tsx"),
        ("deep/*", "src", "src/deep/c.rs"),
        ("src/deep/*", "src", "src/deep/c.rs"),
        ("!*.rs", ".", "src/d.ts src/e.tsx"),
        (absolute.to_str().unwrap(), ".", "src/b.rs"),
    ] {
        assert_eq!(world.told(&mut acp, glob(pattern, path)).trim().replace('\n', " "), files);
    }
    let call = Reply::call("grep", json!({"pattern": "word", "glob": "*.ts"}));
    assert_eq!(world.told(&mut acp, call), "src/d.ts:1:word\n");
}

#[test]
fn a_bad_search_says_what_is_wrong() {
    let world = with_files("src/a");
    let mut acp = world.session();
    for (call, cause) in [
        (grep("f("), "unclosed group"),
        (grep("a\nb"), "not allowed"),
        (grep("((a{999}){999}){999}"), "limit"),
        (glob("[a", "."), "unclosed character class"),
        (glob("../*.rs", "."), "Give that as path"),
        (list("srcs"), "Did you mean `src`?"),
    ] {
        assert_eq!(world.play(&mut acp, [call]).tools()[0]["status"], "failed");
        assert_has(world.model.last_result(), cause);
    }
}

#[test]
fn a_flood_is_cut_the_same_way_each_time_and_a_long_line_around_its_match() {
    let world = World::new();
    (0..300).for_each(|n| drop(world.write(format!("{}/{n}", n % 7), "word\n".repeat(50))));
    world.write("min.js", format!("{0}needle{0}", "語".repeat(100_000)));
    let mut acp = world.session();
    let told = world.told(&mut acp, grep("word"));
    assert!(told.starts_with("0/0:1:word\n") && told.len() < 20_100);
    assert!(told.ends_with("word\n[There is more. Narrow the search to see it.]"));
    assert_eq!(world.told(&mut acp, grep("word")), told);
    let told = world.told(&mut acp, grep("needle"));
    assert!(told.starts_with("min.js:1:…語") && told.contains("語needle語") && told.len() < 450);
}
