//! A seeded walk of edits, Git commands, the user's saves, undos and redos in a real repository.

use std::collections::BTreeSet;

use super::Session;
use super::recovery::COLLECT_GARBAGE;

const STEPS: usize = 45;
const PATHS: [&str; 6] = ["a", "b", "src/c", "lib/c", "new", ".env"];

/// Every version of a file, and every commit message, is a line that occurs nowhere else.
struct Walk {
    session: Session,
    random: fastrand::Rng,
    versions: usize,
    /// What we have taken away, by the backup that was named for it.
    taken: Vec<(String, BTreeSet<String>)>,
    log: Vec<String>,
}

impl Walk {
    fn version(&mut self) -> String {
        self.versions += 1;
        format!("version{}", self.versions)
    }

    /// Returns a command that may well fail, as a model's or a user's may.
    fn command(&mut self) -> String {
        let path = PATHS[self.random.usize(..PATHS.len())];
        let branch = ["main", "other", "third"][self.random.usize(..3)];
        let version = self.version();
        match self.random.usize(..24) {
            0..6 => format!("echo {version} > {path}"),
            6 => format!("rm {path}"),
            7 => "mv -T src lib || mv -T lib src".to_owned(),
            8 | 9 => "git add -A".to_owned(),
            10 | 11 => format!("git commit -am {version}"),
            12 => format!("git commit --amend -m {version}"),
            13 | 14 => "git stash -u".to_owned(),
            15 => "git stash pop".to_owned(),
            16 => "git stash drop".to_owned(),
            17 => format!("git checkout {branch} || git checkout -b {branch}"),
            18 => "git checkout --detach".to_owned(),
            19 => "git reset --hard HEAD~".to_owned(),
            20 => format!("git merge -m {version} {branch} || git merge --abort"),
            21 => format!("git rebase {branch} || git rebase --abort"),
            22 => format!("git rm -f {path}"),
            _ => "git clean -fdx".to_owned(),
        }
    }

    /// Returns the versions that the user can get at without us, and without Git's reflogs.
    fn within_reach(&self) -> BTreeSet<String> {
        let all = self.session.project.shell(
            "find . -name .git -prune -o -type f -exec awk 1 {} +
             git rev-list --objects --no-object-names --indexed-objects --all HEAD $(git stash list --format=%H) |
                 git cat-file --batch | grep -a '^version'",
        );
        all.lines().filter(|line| line.starts_with("version")).map(str::to_owned).collect()
    }

    fn state(&self) -> (String, String) {
        (self.session.files(), self.session.git_state("."))
    }

    /// Runs one of our commands, which has to name a backup if it takes anything away. Returns its messages.
    fn restore(&mut self, command: &str) -> String {
        self.log.push(command.to_owned());
        let before = self.within_reach();
        let run = self.session.try_asking(&["--yes"], command);
        let has_nothing_to_do =
            ["no turn to take back", "nothing to redo"].iter().any(|text| run.stderr.contains(text));
        assert!(run.status == 0 || has_nothing_to_do, "{}\n{:#?}", run.stderr, self.log);
        let taken: BTreeSet<_> = before.difference(&self.within_reach()).cloned().collect();
        if !taken.is_empty() {
            let named = run.stderr.lines().find_map(|line| line.split_once(" brings back"));
            let (recovery, _) = named.unwrap_or_else(|| panic!("{taken:?} went without a backup: {:#?}", self.log));
            self.taken.push((recovery.to_owned(), taken));
        }
        run.stderr
    }

    fn step(&mut self) {
        match self.random.usize(..12) {
            0..4 => {
                let before = self.state();
                let commands: Vec<_> = (0..3).map(|_| self.command()).collect();
                self.log.push(commands.join("; "));
                self.session.ask(&commands.join("; "));
                // With nobody in between, an undo that has no warning is exact.
                if self.random.bool() && !self.restore("/undo").contains("Warning") {
                    assert_eq!(self.state(), before, "{:#?}", self.log);
                }
            }
            4 => {
                let version = self.version();
                let request = format!("edited/{version} < {version}");
                self.log.push(request.clone());
                self.session.ask(&request);
            }
            5..8 => {
                let command = self.command();
                self.log.push(format!("user: {command}"));
                self.session.project.shell(&format!("({command}) > /dev/null 2>&1 || true"));
            }
            8 | 9 => _ = self.restore("/undo"),
            10 => _ = self.restore("/redo"),
            _ => _ = self.restore("/rewind 1"),
        }
    }
}

fn walk(seed: u64) -> usize {
    let session = Session::new(
        "git init -q; echo .env > .gitignore; mkdir src; for name in a b src/c .env; do echo version-$name > $name; done
         git add .; git commit -qm version0; git branch other",
    );
    let mut walk =
        Walk { session, random: fastrand::Rng::with_seed(seed), versions: 0, taken: Vec::new(), log: Vec::new() };
    for _ in 0..STEPS {
        walk.step();
    }
    walk.session.project.shell(COLLECT_GARBAGE);
    let backups = walk.taken.len();
    // The second round brings back what the recoveries of the first have replaced.
    for _ in 0..2 {
        for (recovery, taken) in std::mem::take(&mut walk.taken) {
            walk.restore(&recovery);
            let missing: Vec<_> = taken.difference(&walk.within_reach()).cloned().collect();
            assert!(missing.is_empty(), "seed {seed}: {recovery} lacks {missing:?} after {:#?}", walk.log);
        }
    }
    backups
}

#[test]
fn no_content_becomes_unrecoverable_through_us() {
    let backups: usize = (0..3).map(walk).sum();
    assert!(backups >= 10, "only {backups} restorations took anything away");
}
