from tailer.sources.projects import short_names


def test_each_project_gets_the_shortest_name_that_is_its_own():
    names = {"/a/web/cli": "a/web/cli", "/b/web/cli": "b/web/cli", "/api/cli": "api/cli", "/cli": "/cli", "/": "/"}
    names |= {"C:\\work\\shed": "shed", "/x/": "/x/", "/x": "/x"}
    assert short_names(list(names)) == names
