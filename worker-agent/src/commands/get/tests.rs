//! Only the published files have the published sums, so these tests get a set of their own, from a server of their own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use md5::{Digest, Md5};
use tempfile::tempdir;

use super::published::{self, PublishedSet};
use super::{GetFlags, get};
use crate::host::library::Library;

/// Returns a table of 14 images in two classes.
fn table() -> String {
    (0..14).map(|row| format!("{}{}\n", row % 2, format!(",{}", 9 * row + 2).repeat(784))).collect()
}

fn answer(status: &str, length: usize, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
}

/// Gives these answers in turn. Returns its URL, and the heads of the requests.
fn serve(answers: Vec<String>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/sets", listener.local_addr().unwrap());
    let (heard, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for answer in answers {
            let mut stream = listener.accept().unwrap().0;
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            heard.send(lines.collect::<Vec<_>>().join("\n")).unwrap();
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    (url, heads)
}

/// Gets the table, and returns whether it was new, or the message.
fn get_table(home: &str, mirror: Option<&str>, library: &Library) -> Result<bool, String> {
    let sum = hex::encode(Md5::digest(table()));
    let files = &[("bars.csv", &*sum)];
    let class_names = &["dim", "bright"];
    let set = PublishedSet { name: "bars", credit: "", home, files, counts: [12, 2, 2], size: None, class_names };
    let flags = GetFlags { name: "Bars".into(), mirror: mirror.map(Into::into), ..GetFlags::default() };
    get(&set, &flags, library).map(|summary| summary.is_some()).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_download_follows_a_redirect_goes_on_after_a_cut_and_is_kept_with_its_class_names() {
    let folder = tempdir().unwrap();
    let library = Library::locate(Some(folder.path().into()));
    let table = table();
    let (url, heads) = serve(vec![
        answer("302 Found\r\nlocation: /moved/bars.csv", 0, ""),
        answer("200 OK", table.len(), &table[..5000]),
        answer("206 Partial Content", table.len() - 5000, &table[5000..]),
    ]);
    assert!(get_table(&url, None, &library).unwrap_err().contains("broke off"));
    assert!(library.named().is_empty());
    assert_eq!([(); 2].map(|()| get_table(&url, None, &library)), [Ok(true), Ok(false)]);
    let heads: Vec<_> = heads.iter().collect();
    assert!(heads[1].starts_with("GET /moved/bars.csv") && heads[2].contains("range: bytes=5000-"), "{heads:?}");
    assert_eq!(library.details("bars").unwrap().class_names, ["dim", "bright"]);
    assert_eq!(folder.path().join("library.v1").read_dir().unwrap().count(), 2, "only the name and the blob stay");
}

#[test]
fn what_another_file_has_left_is_not_taken_for_the_start() {
    let table = table();
    let whole = answer("200 OK", table.len(), &table);
    let rest = answer("206 Partial Content", table.len() - 4, &table[4..]);
    let beyond = answer("416 Range Not Satisfiable", 0, "");
    for answers in [vec![whole.clone()], vec![rest, whole.clone()], vec![beyond, whole]] {
        let folder = tempdir().unwrap();
        let library = Library::locate(Some(folder.path().into()));
        std::fs::write(library.download_folder("bars").unwrap().join("bars.csv"), "junk").unwrap();
        let (url, _heads) = serve(answers);
        assert_eq!(get_table(&url, None, &library), Ok(true));
    }
}

#[test]
fn files_that_were_brought_by_hand_are_checked_and_left_where_they_are() {
    let folder = tempdir().unwrap();
    let library = Library::locate(Some(folder.path().join("state")));
    let file = folder.path().join("bars.csv");
    let get = || get_table("", folder.path().to_str(), &library);
    assert!(get().unwrap_err().contains("the folder that has bars.csv"));
    std::fs::write(&file, "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert!(get().unwrap_err().contains("Git LFS pointer"));
    std::fs::write(&file, table()).unwrap();
    assert_eq!((get(), file.exists()), (Ok(true), true));
}

#[test]
fn a_name_may_be_spelt_in_the_usual_ways() {
    let found =
        ["CIFAR10", "cifar_100", "FashionMNIST", "fashion", "cifar", ""].map(|name| Some(published::find(name)?.name));
    assert_eq!(found, [Some("cifar-10"), Some("cifar-100"), Some("fashion-mnist"), Some("fashion-mnist"), None, None]);
}
