//! Links the system's OpenSSL into the binary, so that it needs no shared TLS library.
//!
//! `openssl-sys` links a library under /usr as a shared one, even with `OPENSSL_STATIC`. The linker
//! takes the first match on its search path, so a folder with only the archives goes in front.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

const ARCHIVES: [&str; 2] = ["libssl.a", "libcrypto.a"];
/// Archives that need any other library would trade one shared library for another.
const SELF_CONTAINED: [&str; 4] = ["ssl", "crypto", "dl", "pthread"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let Some(system) = folder_of_archives() else {
        println!("cargo::warning=found no static OpenSSL: the binary will need libssl");
        return Ok(());
    };
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for name in ARCHIVES {
        println!("cargo::rerun-if-changed={}", system.join(name).display());
        fs::copy(system.join(name), out.join(name))?;
    }
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(())
}

fn folder_of_archives() -> Option<PathBuf> {
    let openssl = pkg_config::Config::new()
        .statik(true)
        .cargo_metadata(false)
        .probe("openssl")
        .ok()?;
    let is_self_contained = (openssl.libs.iter()).all(|name| SELF_CONTAINED.contains(&&**name));
    let has_archives = |folder: &Path| ARCHIVES.iter().all(|name| folder.join(name).exists());
    let mut folders = openssl.link_paths.into_iter();
    folders.find(|folder| is_self_contained && has_archives(folder))
}
