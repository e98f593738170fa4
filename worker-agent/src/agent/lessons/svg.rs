//! Checks that an SVG file is only a drawing.
//!
//! No script runs in an `<img>`. But anyone can open a picture's own address, and a static host sends no policy with it.

use roxmltree::{Attribute, Document, Node, ParsingOptions};

const SVG: &str = "http://www.w3.org/2000/svg";
const HTML: &str = "http://www.w3.org/1999/xhtml";

/// Programs that draw diagrams set their labels in these HTML elements.
const HTML_TEXT: [&str; 16] =
    ["b", "body", "br", "div", "em", "font", "i", "li", "ol", "p", "span", "strong", "sub", "sup", "u", "ul"];

const CURE: &str = "save it as a plain SVG, or as a PNG";

/// An SVG file that has passed the check.
pub(super) struct Drawing {
    /// The file without its XML declaration, so that a browser reads it as UTF-8, as it was checked.
    pub text: String,
    pub size: Option<[u32; 2]>,
    pub has_dark_mode: bool,
}

pub(super) fn check(text: &str) -> Result<Drawing, String> {
    let text = text.trim_start();
    let text = text.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(text, |(_, rest)| rest);
    // These can add markup that a browser would see, and this check would not.
    if ["<!ENTITY", "<!ATTLIST"].iter().any(|declaration| text.contains(declaration)) {
        return Err(format!("it declares XML entities or attributes; {CURE}"));
    }
    // Led by a space, a second declaration is an error for this parser and for a browser alike.
    let text = format!(" {text}");
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| format!("it is not well-formed: {:.200}; {CURE}", error.to_string()))?;
    let root = document.root_element();
    if !root.has_tag_name((SVG, "svg")) {
        return Err(format!("it does not start with <svg xmlns=\"{SVG}\">; {CURE}"));
    }
    document.descendants().try_for_each(check_node)?;
    let has_dark_mode = ["prefers-color-scheme", "light-dark("].iter().any(|words| text.contains(words));
    Ok(Drawing { size: size(root), has_dark_mode, text })
}

fn check_node(node: Node) -> Result<(), String> {
    let name = node.tag_name().name();
    if node.pi().is_some_and(|instruction| instruction.target != "xpacket") {
        return Err(format!("it has a processing instruction, such as for a style sheet; {CURE}"));
    }
    let is_active_html = node.tag_name().namespace() == Some(HTML) && !HTML_TEXT.contains(&name);
    if is_active_html || name.eq_ignore_ascii_case("script") {
        return Err(format!("it has a <{name:.40}>, and a picture may run no script; {CURE}"));
    }
    node.attributes().try_for_each(|attribute| check_attribute(name, attribute))
}

fn check_attribute(element: &str, attribute: Attribute) -> Result<(), String> {
    let name = attribute.name().to_ascii_lowercase();
    let value = attribute.value().trim().to_ascii_lowercase();
    let is_handler = name.starts_with("on") && attribute.namespace().is_none();
    // An animation can write an attribute that is refused here.
    let writes_one = name == "attributename" && (value.ends_with("href") || value.starts_with("on"));
    if is_handler || writes_one {
        return Err(format!(
            "its <{element:.40}> has {:.40}, and a picture may run no script; {CURE}",
            attribute.name()
        ));
    }
    let allowed: &[&str] = match element {
        "a" => &["#", "http://", "https://"],
        "image" | "feImage" => &["#", "data:image/"],
        _ => &["#"],
    };
    if name == "href" && !allowed.iter().any(|start| value.starts_with(start)) {
        return Err(format!(
            "its <{element:.40}> refers to something outside the file; embed that, or save it as a PNG"
        ));
    }
    Ok(())
}

/// Returns the width and the height in pixels, or else those of the view box.
fn size(root: Node) -> Option<[u32; 2]> {
    let length = |text: &str| {
        let (number, scale) =
            text.strip_suffix("pt").map_or((text.trim_end_matches("px"), 1.0), |points| (points, 4.0 / 3.0));
        Some((number.parse::<f64>().ok()? * scale).round() as u32).filter(|&pixels| pixels > 0)
    };
    let stated = || Some([length(root.attribute("width")?)?, length(root.attribute("height")?)?]);
    let view_box = || {
        let numbers: Vec<_> = root.attribute("viewBox")?.split([' ', ',']).filter(|each| !each.is_empty()).collect();
        // A length in another unit, such as millimetres, makes the view box no guide to pixels.
        let is_unsized = root.attribute("width").is_none_or(|width| width.ends_with('%'));
        Some([length(numbers.get(2)?)?, length(numbers.get(3)?)?]).filter(|_| is_unsized)
    };
    stated().or_else(view_box)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawing(inside: &str) -> String {
        format!(r#"<svg xmlns="{SVG}" xmlns:x="http://www.w3.org/1999/xlink" viewBox="0 0 40 30">{inside}</svg>"#)
    }

    #[test]
    fn what_drawing_programs_save_is_taken() {
        let prologue = r#"<?xml version="1.0" encoding="ISO-8859-1"?>
            <!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "http://www.w3.org/Graphics/SVG/1.1/DTD/svg11.dtd">"#;
        let inside = format!(
            r##"<use x:href="#a"/><image href="data:image/png;base64,AAAA"/><a href="https://example.org/"/>
            <foreignObject><div xmlns="{HTML}">A <b>label</b></div></foreignObject><set attributeName="opacity" to="0"/>"##
        );
        let checked = check(&format!("{prologue}{}", drawing(&inside))).unwrap();
        assert_eq!((checked.size, checked.has_dark_mode), (Some([40, 30]), false));
        assert!(!checked.text.contains("encoding"));
        let in_points = drawing("").replace("viewBox", r#"width="300pt" height="150pt" viewBox"#);
        assert_eq!(check(&in_points).unwrap().size, Some([400, 200]));
    }

    #[test]
    fn whatever_could_run_or_fetch_is_refused() {
        for (text, expected) in [
            (drawing("<script>1</script>"), "a <script>"),
            (drawing(&format!(r#"<s:script xmlns:s="{SVG}"/>"#)), "a <script>"),
            (drawing(r#"<g onLoad="1"/>"#), "<g> has onLoad"),
            (drawing(r#"<a x:href=" java&#115;cript:1"/>"#), "outside the file"),
            (drawing(r#"<a><set attributeName="x:href" to="javascript:1"/></a>"#), "<set> has attributeName"),
            (drawing(r#"<use href="data:image/svg+xml,x"/>"#), "outside the file"),
            (drawing(r#"<image href="photo.png"/>"#), "embed that"),
            (drawing(&format!(r#"<foreignObject><iframe xmlns="{HTML}"/></foreignObject>"#)), "a <iframe>"),
            (format!(r##"<?xml-stylesheet href="#a"?>{}"##, drawing("")), "processing instruction"),
            (format!(r#"<!DOCTYPE svg [<!ATTLIST svg onload CDATA "1">]>{}"#, drawing("")), "declares XML entities"),
            (drawing("<g>"), "not well-formed"),
            ("<svg/>".into(), "does not start with"),
        ] {
            let problem = check(&text).err().unwrap_or_default();
            assert!(problem.contains(expected), "{text}: {problem}");
        }
    }
}
