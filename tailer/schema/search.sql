-- The search indexes. derive/refresh/search.py fills them. They keep no text of their own.

CREATE VIRTUAL TABLE nodes_fts USING fts5 (text, content = 'searchable', content_rowid = 'id');

-- For the few nodes whose script has no spaces between words: see rules/unspaced.py.
CREATE VIRTUAL TABLE unspaced_fts USING fts5 (text, content = '');
