"""Convert a stored issue to rows of the index."""

import logging

from broadsheet.errors import InputError
from broadsheet.index.article_text import compute_region_ends, extract_words
from broadsheet.index.review_flags import find_open_flags
from broadsheet.index.schema import ArticleContent, ArticleRow, FlagRow, IssueRows, StaleIssue
from broadsheet.index.stored_issue import StoredIssue
from broadsheet.index.tokenizer import normalize_word
from broadsheet.model import Article
from broadsheet.store.corrections import apply_corrections
from broadsheet.store.file_store import Store
from broadsheet.utils.json_codec import encode_json

logger = logging.getLogger(__name__)


def build_issue_rows(store: Store, stale_issue: StaleIssue) -> IssueRows | None:
    """Return the rows of the corrected issue, or None if it has not changed since it was indexed."""
    try:
        stored_issue = StoredIssue(store, stale_issue.name)
        fingerprint = stored_issue.compute_fingerprint()
        if fingerprint == stale_issue.fingerprint:
            return None
        uncorrected = stored_issue.load_uncorrected()
        corrections = [stored_issue.load_correction(index, page) for index, page in enumerate(uncorrected.pages)]
    except InputError as error:
        logger.debug("issue %s cannot be indexed", stale_issue.name, exc_info=True)
        return IssueRows(error=str(error))
    issue = apply_corrections(uncorrected, corrections)
    flag_rows = [
        FlagRow(flag.kind, flag.weight, encode_json(flag))
        for page, correction in zip(issue.pages, corrections, strict=True)
        for flag in find_open_flags(store, page, issue, correction)
    ]
    article_rows = [_build_article_row(item) for item in issue.items]
    approved_count = sum(page.is_approved for page in issue.pages)
    return IssueRows(fingerprint, article_rows, flag_rows, approved_count)


def _build_article_row(article: Article) -> ArticleRow:
    words = extract_words(article)
    content = ArticleContent(article.id, article.headline, " ".join(words), compute_region_ends(article))
    return ArticleRow(article.role == "article", " ".join(map(normalize_word, words)), encode_json(content))
