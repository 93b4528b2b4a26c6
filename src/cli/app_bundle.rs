//! The application bundle, through which Finder, Spotlight and the Dock know the program on macOS.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::window::services::APPLICATION;

/// The launcher's icon at 512 pixels.
const ICON: &[u8] = include_bytes!("../../assets/zcoder-gui.png");

/// Writes the bundle into `folder`, and returns its path. It starts a copy of `program` with these variables.
pub fn write(folder: &Path, program: &Path, variables: &[(&str, String)]) -> io::Result<PathBuf> {
    let bundle = folder.join(APPLICATION).with_extension("app");
    let [programs, resources] = ["MacOS", "Resources"].map(|name| bundle.join("Contents").join(name));
    fs::create_dir_all(&programs)?;
    fs::create_dir_all(&resources)?;
    // The old copy may be running, and macOS kills a program whose file is written to.
    let staged = programs.join(".new");
    fs::copy(program, &staged)?;
    fs::rename(&staged, programs.join(APPLICATION))?;
    fs::write(resources.join(APPLICATION).with_extension("icns"), icns_element(b"icns", &icns_element(b"ic09", ICON)))?;
    fs::write(bundle.join("Contents/Info.plist"), property_list(variables))?;
    Ok(bundle)
}

/// Returns a type, a length that includes this header, and the content. An icon file is one such element around others.
fn icns_element(kind: &[u8; 4], content: &[u8]) -> Vec<u8> {
    let length = content.len() as u32 + 8;
    [kind, &length.to_be_bytes(), content].concat()
}

fn property_list(variables: &[(&str, String)]) -> String {
    let entry = |key: &str, text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!("<key>{key}</key><string>{text}</string>\n")
    };
    let facts = [
        ("CFBundlePackageType", "APPL"),
        ("CFBundleIdentifier", "local.zcoder-gui"),
        ("CFBundleName", APPLICATION),
        ("CFBundleExecutable", APPLICATION),
        ("CFBundleIconFile", APPLICATION),
        ("CFBundleVersion", env!("CARGO_PKG_VERSION")),
        ("CFBundleShortVersionString", env!("CARGO_PKG_VERSION")),
        ("NSLocalNetworkUsageDescription", "To reach a model server on another of your computers."),
    ];
    let facts: String = facts.iter().map(|(key, text)| entry(key, text)).collect();
    let variables: String = variables.iter().map(|(name, value)| entry(name, value)).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n{facts}\
         <key>NSHighResolutionCapable</key><true/>\n<key>LSEnvironment</key><dict>\n{variables}</dict>\n</dict>\n</plist>\n"
    )
}
