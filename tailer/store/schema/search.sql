-- The search indexes. derive/refresh/search.py fills them. They keep no text of their own.
-- `remove_diacritics 2` also folds a letter that has two accents, as in Vietnamese.

CREATE VIRTUAL TABLE nodes_fts USING fts5 (text, content = 'searchable', content_rowid = 'id',
    tokenize = 'unicode61 remove_diacritics 2');

-- For the few nodes whose script has no spaces between words: see derive/unspaced.py.
CREATE VIRTUAL TABLE unspaced_fts USING fts5 (text, content = '', tokenize = 'unicode61 remove_diacritics 2');
