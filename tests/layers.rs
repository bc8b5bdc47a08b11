//! The modules form layers: each uses only those before it, so there are no cycles.

use std::fs;
use std::path::{Path, PathBuf};

/// The numerical core, then what stands behind its two traits, then what users meet.
const LAYERS: &str = "
    error boundary region cell math environment shutdown allocation staged progress cache comm engine machine
    kernel problem tree source tables fmm operator gridded sums crystal walls krylov estimate adapt potential thin answer
    iterate scatter media surface layers curved
    cluster opencl bind
    io api bindings cli main lib";

/// The files of the product, without those of tests.
fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        _ if path.file_stem().unwrap() == "tests" => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.to_owned())),
    }
}

#[test]
fn each_module_uses_only_those_below_it() {
    let (root, layers) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::from_iter(LAYERS.split_whitespace()));
    let layer = |name: &str| layers.iter().position(|layer| *layer == name);
    for file in sources(&root) {
        let module = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let own = layer(module).unwrap_or_else(|| panic!("{module} has no layer"));
        let text = fs::read_to_string(&file).unwrap();
        let code = Vec::from_iter(
            text.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.trim().starts_with("//")),
        );
        for path in code.join("\n").split("crate::").skip(1) {
            let names =
                path.strip_prefix('{').map_or(vec![path], |list| list.split('}').next().unwrap().split(',').collect());
            for name in
                names.iter().filter_map(|name| name.trim().split(|letter: char| !letter.is_alphanumeric()).next())
            {
                assert!(layer(name) <= Some(own), "{} uses {name}", file.display());
            }
        }
    }
}
