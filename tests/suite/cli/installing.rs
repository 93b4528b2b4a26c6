//! The launcher, the completions and the manual page.

use crate::support::assert_has;
use crate::support::model::Model;
use crate::support::project::{Project, finish};

#[test]
fn the_launcher_is_valid_from_any_folder_and_names_the_window_and_the_icon() {
    let project = Project::new(&[]);
    let folder = project.outside.join("my $bin 100%");
    std::fs::create_dir(&folder).unwrap();
    // In a process of its own, so that no other test's child holds the copy open for writing.
    finish(project.program("cp").arg(env!("CARGO_BIN_EXE_zcoder-gui")).arg(&folder)).succeeded();
    let mut command = project.program(folder.join("zcoder-gui").to_str().unwrap());
    finish(command.arg("install-desktop")).succeeded();
    let file = "../.local/share/applications/zcoder-gui.desktop";
    assert_eq!(finish(project.program("desktop-file-validate").arg(file)).succeeded().stdout, "");
    let outside = project.outside.display();
    let run = format!("\nExec=env ZCODER_HOME={outside}/home \"{outside}/my \\\\$bin 100%%/zcoder-gui\" --desktop\n");
    for line in [&run, "\nIcon=zcoder-gui\n", "\nStartupWMClass=zcoder-gui\n"] {
        assert_has(&project.read(file), line);
    }
    assert_has(&project.read("../.local/share/icons/hicolor/scalable/apps/zcoder-gui.svg"), "<svg");
}

#[test]
fn completions_and_the_manual_hold_every_flag() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for arguments in [&["man"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        let text = project.run(&model, arguments).succeeded().stdout.replace("\\-", "-");
        for flag in zcoder_gui::cli::command().get_arguments().filter_map(|flag| flag.get_long()) {
            assert_has(&text, flag);
        }
    }
    project.write("script", project.run(&model, &["completions", "bash"]).stdout);
    let complete = ". ./script; COMP_WORDS=(zcoder-gui --tog); COMP_CWORD=1; $(complete -p zcoder-gui | sed 's/.*-F //') --tog zcoder-gui; echo $COMPREPLY";
    assert_eq!(finish(project.program("bash").args(["-c", complete])).stdout, "--toggle\n");
}

#[test]
fn the_app_bundle_names_its_program_and_icon_and_can_be_written_again() {
    let project = Project::new(&[("old", "#!/bin/sh\necho old"), ("new", "#!/bin/sh\necho new")]);
    project.shell("chmod +x old new");
    for program in ["old", "new"] {
        let variables = [("ZCODER_HOME", "/a & <b>".to_owned())];
        zcoder_gui::cli::app_bundle::write(&project.root, &project.root.join(program), &variables).unwrap();
    }
    let read = "import plistlib, sys; p = plistlib.load(open(sys.argv[1], 'rb')); \
        print(p['CFBundleExecutable'], p['CFBundleIconFile'], p['LSEnvironment'])";
    let properties = finish(project.program("python3").args(["-c", read, "zcoder-gui.app/Contents/Info.plist"]));
    assert_eq!(properties.succeeded().stdout, "zcoder-gui zcoder-gui {'ZCODER_HOME': '/a & <b>'}\n");
    assert_eq!(
        project.shell("cd zcoder-gui.app/Contents/MacOS; ls -A; test -x zcoder-gui && sh zcoder-gui"),
        "zcoder-gui\nnew\n"
    );
    let icon = std::fs::read(project.root.join("zcoder-gui.app/Contents/Resources/zcoder-gui.icns")).unwrap();
    assert_eq!(icon[..12], [*b"icns", (icon.len() as u32).to_be_bytes(), *b"ic09"].concat());
    assert_eq!(image::load_from_memory(&icon[16..]).unwrap().width(), 512);
}
