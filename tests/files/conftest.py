import pytest

pytest.register_assert_rewrite("users")


@pytest.fixture
def user(tmp_path):
    from users import User

    return User(tmp_path)
