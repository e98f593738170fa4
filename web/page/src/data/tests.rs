//! Users' data sets.

use crate::app::Action;
use crate::app::tests::Page;
use crate::data::DataAction;

fn missing_set(page: &Page) -> Option<String> {
    super::view::missing_set(&page.state.data, &page.state.build.draft)
}

#[test]
fn sets_get_names_of_their_own_and_can_be_renamed() {
    let mut page = Page::open("", true, true);
    let files =
        ["t10k-images-idx3-ubyte.gz", "t10k-images.idx3-ubyte", "emnist-letters-test-images-idx3-ubyte", "Test.csv"];
    let digests: Vec<_> = files.into_iter().zip('1'..).map(|(file, digit)| page.bring_set(file, digit)).collect();
    page.act(Action::Data(DataAction::Rename(digests[3].clone(), " My Images ".into())));
    page.act(Action::Data(DataAction::Rename(digests[0].clone(), " ".into())));
    let names: Vec<_> = page.state.data.sets.iter().map(|set| &*set.name).collect();
    assert_eq!(names, ["my images", "my images 2", "emnist-letters", "my images 3"]);
    assert_eq!(page.state.build.spec().unwrap().dataset(), "my images 3");
}

#[test]
fn a_removed_set_comes_back_into_use_and_a_missing_one_is_named() {
    let mut page = Page::open("", true, true);
    let digest = page.bring_set("shapes.csv", '1');
    assert!(missing_set(&page.new_tab("")).unwrap().contains("“shapes”, which this browser lacks"));
    page.act(Action::Listed(Vec::new(), Vec::new()));
    assert_eq!(missing_set(&page), None, "a set that could not be stored lasts as long as the page");
    (0..2).for_each(|_| page.act(Action::Data(DataAction::Erase(digest.clone()))));
    page.act(Action::Data(DataAction::Remove(digest)));
    assert_eq!(page.state.build.spec().unwrap().dataset(), "mnist");
    page.act(Action::TakeBack);
    assert_eq!((page.state.build.spec().unwrap().dataset(), missing_set(&page)), ("shapes", None));
}

#[test]
fn files_are_not_read_while_the_data_is_locked() {
    let mut page = Page::open("#hide=data", true, true);
    page.act(Action::Data(DataAction::Picked("shapes.csv".into())));
    assert!(page.effects.is_empty() && page.notice().contains("locked the data"));
}
